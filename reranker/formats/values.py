"""Reads numbers, times, flags, ids and lists as people write them. Anything else raises ValueError."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from dateutil import parser as dateutil

from reranker.formats.options import ReadOptions
from reranker.formats.problems import Ambiguous, Problem

# Well inside the calendar, so that no sum or change of zone can leave it.
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
SPREADSHEET_DAYS = range(30_000, 70_000)  # From 1982 to 2091.
MAX_COUNT = 1_000_000  # Visits in one row of totals.

_NOT_MEASURED = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null"}
FLAG_WORDS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "on"), True)
FLAG_WORDS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "off"), False)
_NUMBERS = {
    "point": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?([eE][-+]?\d+)?"),
}
_PLAIN_NUMBER = re.compile(r"\d{1,20}(\.(\d\d?|\d{4,20}))?")  # Three decimals could be thousands.
_GROUPED = re.compile(r"[1-9]\d{0,2}((,\d{3})+|(\.(?!000$)\d{3})+)")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_MONTH = re.compile(r"\d{4}-\d\d")  # As monthly totals are dated.
_COUNTED_TIME = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
_PAST_THE_HOUR = re.compile(r"(?<![-+\d:])(\d\d?)(:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)(?![\d:.,])")
_COMPACT_TIME = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")
# Kibana's "@", a zone's name in brackets, and the GMT in GMT+1, whose sign dateutil would reverse.
_TIME_NOISE = re.compile(r"@|\([^()]*\)$|(GMT|UTC)(?=[-+]\d)")
_LONGEST_VALUE = 400


def is_missing(value: Any) -> bool:
    """Whether a number, time, flag or list is missing. Don't ask it of text, where "none" is just a word."""
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOT_MEASURED)


def as_string(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise ValueError("is neither text nor a whole number")


def split_list(value: Any, spaced: bool = False) -> list[Any]:
    """Read a JSON array or separated items. Unless `spaced`, a space might be the separator too, and is refused."""
    if isinstance(value, list):
        return value
    text = as_string(value).strip()
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list)
    separator = next((mark for mark in "|;," if mark in text), None)
    if text.startswith("[") or (separator is None and " " in text and not spaced):
        raise ValueError('is not a list such as ["a", "b"] or a|b')
    return [item.strip() for item in text.split(separator or "|") if item.strip()]


class Notation:
    """How one column writes its values.

    A value that reads two ways is settled by a flag, or else by the column's other values if they all agree.
    `usual_mark` is how to read 1.234 where neither tells.
    """

    def __init__(
        self, options: ReadOptions, column: Callable[[], Iterable[str]] = tuple, usual_mark: str | None = "point"
    ) -> None:
        self.options, self._column, self._usual_mark = options, column, usual_mark
        self._zone = UTC if options.timezone == "UTC" else ZoneInfo(options.timezone)  # UTC compares faster.
        self._evidence: dict[object, set[str]] = {}

    def is_missing(self, value: Any) -> bool:
        return is_missing(value)

    def flag(self, value: Any) -> bool:
        if isinstance(value, (str, int, float)) and (flag := FLAG_WORDS.get(str(value).strip().lower())) is not None:
            return flag
        raise ValueError("is neither true nor false")

    def items(self, value: Any, spaced: bool = False) -> list[Any]:
        return split_list(value, spaced)

    def count(self, value: Any) -> int:
        """Read a whole number. The mark in 1,234 or 1.234 can then only separate thousands."""
        is_grouped = isinstance(value, str) and not self.options.decimal and _GROUPED.fullmatch(value)
        number = self.number(re.sub("[.,]", "", value) if is_grouped else value)
        if not (number.is_integer() and 0 <= number <= MAX_COUNT):
            raise ValueError(f"is not a whole number from 0 to {MAX_COUNT:,}")
        return int(number)

    def number(self, value: Any, usual_mark: str | None = None) -> float:
        if type(value) in (int, float):
            number = float(value)
        elif isinstance(value, str) and self.options.decimal != "comma" and _PLAIN_NUMBER.fullmatch(value):
            number = float(value)  # The commonest case, quickly.
        else:
            text = _tidy(value)
            mark = self._decimal_mark(text, usual_mark or self._usual_mark)
            digits = re.sub("[, ']" if mark == "point" else "[. ']", "", text)
            number = float(digits.replace(",", "."))
        if not math.isfinite(number):
            raise ValueError("is not a finite number")
        return number

    def time(self, value: Any) -> datetime:
        """Read a time, and convert it to UTC."""
        written = self.written_time(f"{value}-01" if isinstance(value, str) and _MONTH.fullmatch(value) else value)
        zoned = written if written.tzinfo else written.replace(tzinfo=self._zone)
        if not EARLIEST <= zoned < LATEST:
            raise ValueError(f"is not between the years {EARLIEST.year} and {LATEST.year}")
        return zoned.astimezone(UTC)

    def written_time(self, value: Any) -> datetime:
        """Read a time, which has a zone only if the value gives one."""
        text = _tidy(str(value) if type(value) in (int, float) else value)
        with suppress(msgspec.ValidationError):
            return msgspec.convert(text, datetime)
        if not _COUNTED_TIME.fullmatch(text) or _COMPACT_TIME.fullmatch(text):
            return _spelled_time(_YEAR_LAST.sub(self._year_first, _TIME_NOISE.sub(" ", text), count=1))
        count = float(text.replace(",", "."))
        if SPREADSHEET_DAYS.start <= count < SPREADSHEET_DAYS.stop:
            return datetime(1899, 12, 30) + timedelta(seconds=round(count * 86_400))
        return _since_1970(count)

    def _decimal_mark(self, text: str, usual: str | None) -> str:
        marks = _decimal_marks(text)
        if not marks:
            raise ValueError("is not a number")
        if mark := self.options.decimal:
            if mark not in marks:
                raise Ambiguous(f"does not have a decimal {mark}", "Check --decimal")
            return mark
        if len(marks) == 1 or not ("." in text or "," in text):
            return marks[0]
        shown = self._shown_by_column(_decimal_marks)
        if len(shown) == 1:
            return min(shown)
        if usual and not shown and "." in text:
            return usual
        raise Ambiguous("could have decimals or thousands", "Pass --decimal point or --decimal comma")

    def _year_first(self, date: re.Match[str]) -> str:
        """Rewrite a date such as 02/03/2026 in ISO order, since dateutil would guess which number is the month."""
        first, _, second, year = date.groups()
        orders = _date_orders(date[0])
        if not orders:
            raise ValueError("is not a date")
        if given := self.options.dates:
            if given not in orders:
                raise Ambiguous(f"is not a {given} date", "Check --dates")
            orders = [given]
        elif len(year) == 2:  # The year could as well be the first of the three numbers.
            orders = []
        elif len(orders) == 2:
            orders = orders[:1] if int(first) == int(second) else [*self._shown_by_column(_date_orders)]
        if len(orders) != 1:
            raise Ambiguous("could be more than one date", "Pass --dates day-first or --dates month-first")
        day, month = (first, second) if orders == ["day-first"] else (second, first)
        century = "" if len(year) == 4 else "20" if int(year) < 70 else "19"
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    def _shown_by_column(self, readings: Callable[[str], list[str]]) -> set[str]:
        """Collect the readings of those values in the column that can be read in only one way."""
        if readings not in self._evidence:
            self._evidence[readings] = {ways[0] for text in self._column() if len(ways := readings(text)) == 1}
        return self._evidence[readings]


class StrictNotation(Notation):
    """How a program writes values: in JSON's own types, and times in ISO 8601 or counted from 1970."""

    def is_missing(self, value: Any) -> bool:
        return value is None or value == ""

    def flag(self, value: Any) -> bool:
        return super().flag(_of_type(value, "true or false", bool))

    def items(self, value: Any, spaced: bool = False) -> list[Any]:
        return super().items(_of_type(value, "an array", list))

    def number(self, value: Any, usual_mark: str | None = None) -> float:
        return super().number(_of_type(value, "a JSON number", int, float))

    def written_time(self, value: Any) -> datetime:
        with suppress(ValueError, TypeError):
            return datetime.fromisoformat(value)
        with suppress(ValueError, TypeError):
            return _since_1970(float(value))
        raise ValueError("is neither an ISO 8601 time, such as 2026-03-02T09:00:00Z, nor seconds since 1970")


def _of_type(value: Any, description: str, *types: type) -> Any:
    if type(value) not in types:
        raise ValueError(f"is not {description}")
    return value


def _tidy(value: Any) -> str:
    """Return the text of a number or time, with plain digits and spaces."""
    if not isinstance(value, str) or len(value) > _LONGEST_VALUE:
        raise ValueError("is neither a number nor a time")
    return unicodedata.normalize("NFKC", value).strip()


def _decimal_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text) and re.search(r"\d", text)]


def _date_orders(text: str) -> list[str]:
    date = _YEAR_LAST.search(text)
    months = {"day-first": date[3], "month-first": date[1]} if date else {}
    return [order for order, month in months.items() if int(month) <= 12]


def _since_1970(count: float) -> datetime:
    """Read a time since 1970. Its size tells the unit, from seconds down to nanoseconds."""
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= count / per_second < 1e11:
            return EARLIEST + timedelta(microseconds=count * (1e6 / per_second))
    raise ValueError("is too small or too large to be a time since 1970")


class _NoDefault(datetime):
    """dateutil fills in a default date with the parts that it finds. This one refuses to fill any gap."""

    def replace(self, **parts: Any) -> datetime:  # type: ignore[override]
        if not parts.keys() >= {"year", "month", "day"}:
            remedy = "If the column holds no dates, pass --column time= --column date="
            raise Problem("lacks a day, month or year", remedy)
        return datetime(**parts)


def _spelled_time(text: str) -> datetime:
    """Read a time with dateutil. That is slow, so it reads each hour once, and the minutes and seconds are added."""
    if not (clock := _PAST_THE_HOUR.search(text)):
        return _parsed(text)
    past, hour = time.fromisoformat(f"00{clock[2]}"), _parsed(f"{text[: clock.end(1)]}:00:00{text[clock.end() :]}")
    return hour + timedelta(minutes=past.minute, seconds=past.second, microseconds=past.microsecond)


@lru_cache(16_384)
def _parsed(text: str) -> datetime:
    try:
        parsed = dateutil.parse(text, default=_NoDefault(2000, 1, 1), tzinfos=_zone_of)
        parsed.utcoffset()  # Raises if the offset is a day or more.
    except (ValueError, ArithmeticError) as error:
        if isinstance(problem := error.__cause__ or error, Problem):
            raise problem from None
        raise ValueError("is not a time such as 2026-03-02T09:00:00Z") from error
    return parsed


def _zone_of(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:
        raise Problem(f"has the zone {name}, which is not an offset", "Remove it and pass --timezone")
    return None if offset is None else timezone(timedelta(seconds=offset))
