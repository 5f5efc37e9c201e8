"""Loose values to the fields of an event, and the fields to the event."""

import re
from collections.abc import Callable
from typing import Any, get_args

import msgspec

from reranker.core.events import AMOUNTS, FLAGS, AnyEvent, Event, encode_event
from reranker.formats.problems import BAD_DATA, Problem, quoted
from reranker.formats.values import Notation, as_flag, as_ids, as_list, as_text, is_missing

KINDS: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in get_args(Event)}
FIELDS = ("type", *dict.fromkeys(field for kind in KINDS.values() for field in kind.__struct_fields__))

_TIMES = {"time", "rated_at"}
_NUMBERS = {"rating", *AMOUNTS}
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*FLAGS, "synthetic", "default", "deleted", "opted_out", "volunteer", "clicked"), as_flag),
    "hits": as_ids,
    "shown": as_ids,
    "teams": as_list,
    "wanted": lambda value: msgspec.json.decode(value) if isinstance(value, str) else value,
}
_TYPED = {*_TIMES, *_NUMBERS, *_READERS, "scores"}


def read_field(field: str, value: Any, notation: Notation, usual_mark: str | None = "point", label: str = "") -> Any:
    """The value in the field's own type, or None if it stands for a missing one."""
    try:
        if field not in _TYPED:
            is_blank = value is None or (value == "" and field != "query")
            return None if is_blank else as_text(value)
        if is_missing(value):
            return None
        if field in _TIMES:
            return notation.time(value)
        if field in _NUMBERS:
            return notation.number(value, usual_mark)
        if field == "scores":
            return [_as_score(score, notation) for score in as_list(value)]
        return _READERS[field](value)
    except BAD_DATA as error:
        raise about(label or field, value, error) from error


def about(field: str, value: Any, error: Exception) -> Problem:
    cause = error if type(error) is ValueError or isinstance(error, Problem) else "cannot be read"
    return Problem(f"`{field}` {quoted(value)} {cause}", getattr(error, "remedy", ""))


def build(kind: type[AnyEvent], fields: dict[str, Any]) -> AnyEvent:
    """Held to the same limits as an event that came as clean JSON."""
    try:
        event: AnyEvent = msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind)
        encode_event(event)
    except UnicodeEncodeError as error:
        field = next((name for name, value in fields.items() if error.object in _texts(value)), "text")
        raise ValueError(f"`{field}` {quoted(error.object)} holds half of a surrogate pair") from error
    except msgspec.ValidationError as error:
        if at := re.fullmatch(r"(.*) - at `.*?\$\.(\w+).*", str(error)):
            raise ValueError(f"`{at[2]}` {quoted(fields[at[2]])} is not valid: {at[1]}") from error
        raise ValueError(str(error).replace("Object missing required field", "no value for")) from error
    return event


def _as_score(value: Any, notation: Notation) -> float | None:
    return None if is_missing(value) or value != value else notation.number(value)


def _texts(value: Any) -> list[Any]:
    return [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else [value]
