"""Telling apart the rows of a click log that say the same thing."""

from collections import Counter

from reranker.core.events import Search, Visit, fingerprint_of


class Repeats:
    """Numbers the like events of one file, so that each counts and importing the file again adds none."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._numbers: dict[tuple[str, str | None], int] = {}

    def ids(self, event: Search | Visit, count: int = 1) -> list[str | None]:
        """Ids for so many further occurrences. The first of all has none, since its content names it."""
        content = fingerprint_of(event)
        first = self._counts[content]
        self._counts[content] += count
        return [_id(content, number) for number in range(first, first + count)]

    def id(self, event: Search | Visit) -> str | None:
        """The id for one row. Like rows with an exact time are one event logged twice, unless their clients differ."""
        if not _has_exact_time(event):
            return self.ids(event)[0]
        if event.user or not event.client:
            return None
        content = fingerprint_of(event)
        number = self._numbers.setdefault((content, event.client), self._counts[content])
        self._counts[content] = max(self._counts[content], number + 1)
        return _id(content, number)


def _id(content: str, number: int) -> str | None:
    return f"{content}-{number}" if number else None


def _has_exact_time(event: Search | Visit) -> bool:
    """To the second, or for one person to the minute. An hour or a day may well hold several."""
    time = event.time
    return bool(time and (time.second or time.microsecond or (event.user and (time.minute or time.hour))))
