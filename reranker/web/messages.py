"""Reading requests and writing replies."""

from typing import Any, TypeVar

import msgspec
from flask import Response, request

from reranker.errors import InvalidInput

Message = TypeVar("Message")

_encode = msgspec.json.Encoder().encode


def decoded(text: bytes | str, kind: type[Message], what: str = "request") -> Message:
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidInput(f"Bad {what}: {error}") from error


def converted(value: Any, kind: type[Message], what: str = "request", strict: bool = True) -> Message:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"Bad {what}: {error}") from error


def raw_body() -> bytes:
    return request.get_data()


def body(kind: type[Message]) -> Message:
    return decoded(raw_body(), kind)


def parameters(kind: type[Message]) -> Message:
    return converted(request.args.to_dict(), kind, "parameter", strict=False)


def note_outcome(reason: str | None) -> None:
    """Tell the metrics why a search kept the engine's order, or with None, that it was reranked."""
    request.environ["reranker.outcome"] = reason or "reranked"


def reply(content: Any, status: int = 200) -> Response:
    return Response(_encode(content), status, content_type="application/json")


def error_reply(status: int, type: str, reason: str) -> Response:
    """In Elasticsearch's shape."""
    cause = {"type": type, "reason": reason.encode(errors="replace").decode()}
    return reply({"error": {"root_cause": [cause], **cause}, "status": status}, status)
