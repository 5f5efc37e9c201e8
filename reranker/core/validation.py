"""Reading input as a type, with an error that names the field at fault."""

from typing import Any, TypeVar

import msgspec

from reranker.core.errors import InvalidInput

Message = TypeVar("Message")


def decoded(text: bytes | str, kind: type[Message], what: str = "request") -> Message:
    try:
        return msgspec.json.decode(text, type=kind)
    except RecursionError as error:
        raise InvalidInput(f"Bad {what}: it is nested too deeply.") from error
    except (ValueError, msgspec.DecodeError) as error:
        raise InvalidInput(f"Bad {what}: {error}") from error


def converted(value: Any, kind: type[Message], what: str = "request", strict: bool = True) -> Message:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"Bad {what}: {error}") from error
