"""Converts written values to the fields of an event, and builds the event."""

import math
import re
from collections.abc import Callable
from typing import Any, get_args

import msgspec

from reranker.core.events import AMOUNTS, FLAGS, AnyEvent, Arm, Event, encode_event
from reranker.formats.problems import BAD_DATA, Problem, quoted
from reranker.formats.values import Notation, as_string

KINDS: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in get_args(Event)}
FIELDS = ("type", *dict.fromkeys(field for kind in KINDS.values() for field in kind.__struct_fields__))

_FLAGS = (*FLAGS, "synthetic", "self_reported", "default", "deleted", "opted_out", "volunteer", "clicked")
_READERS: dict[str, Callable[[Notation, Any], Any]] = {
    **dict.fromkeys(("time", "rated_at"), lambda notation, value: notation.time(value)),
    **dict.fromkeys(("rating", "arm_share", "position", *AMOUNTS), lambda notation, value: notation.number(value)),
    **dict.fromkeys(_FLAGS, lambda notation, value: notation.flag(value)),
    **dict.fromkeys(("hits", "shown"), lambda notation, value: list(map(_as_listed, notation.items(value)))),
    "count": lambda notation, value: notation.count(value),
    "scores": lambda notation, value: [_as_score(score, notation) for score in notation.items(value)],
    "teams": lambda notation, value: notation.items(value),
    "groups": lambda notation, value: list(map(as_string, notation.items(value, spaced=True))),
    # Someone else's `arm` is of another experiment.
    "arm": lambda _, value: value if value in get_args(Arm) else None,
    "wanted": lambda _, value: msgspec.json.decode(value) if isinstance(value, str) else value,
}


def read_field(field: str, value: Any, notation: Notation, label: str = "") -> Any:
    """Convert a value to the field's own type, or to None if it is missing. `label` is its name in errors."""
    try:
        if reader := _READERS.get(field):
            return None if notation.is_missing(value) else reader(notation, value)
        if type(value) is str:
            return value if value or field == "query" else None
        # Someone else's `client` may be an object that describes a browser.
        return None if value is None or (field == "client" and isinstance(value, dict)) else as_string(value)
    except BAD_DATA as error:
        raise naming_the_field(label or field, value, error) from error


def naming_the_field(field: str, value: Any, error: Exception) -> Problem:
    cause = error if type(error) is ValueError or isinstance(error, Problem) else "cannot be read"
    return Problem(f"`{field}` {quoted(value)} {cause}", getattr(error, "remedy", ""))


def build(kind: type[AnyEvent], fields: dict[str, Any]) -> AnyEvent:
    """Make an event, within the same limits as one that came as clean JSON."""
    try:
        event: AnyEvent = msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind)
        encode_event(event)
    except UnicodeEncodeError as error:
        field = next((name for name, value in fields.items() if repr(error.object) in repr(value)), "text")
        raise ValueError(f"`{field}` {quoted(error.object)} holds half of a surrogate pair") from error
    except msgspec.ValidationError as error:
        if at := re.fullmatch(r"(.*) - at `.*?\$\.(\w+).*", str(error)):
            raise ValueError(f"`{at[2]}` {quoted(fields[at[2]])} is not valid: {at[1]}") from error
        raise ValueError(str(error).replace("Object missing required field", "no value for")) from error
    return event


def _as_score(value: Any, notation: Notation) -> float | None:
    if type(value) is float and math.isfinite(value):  # By far the commonest, and there are many.
        return value
    return None if notation.is_missing(value) or value != value else notation.number(value, "point")


def _as_listed(item: Any) -> str | list[str]:
    return list(map(as_string, item)) if isinstance(item, list) else as_string(item)
