"""Reading requests and writing replies."""

import gzip
import threading
import zlib
from io import BytesIO
from typing import Any
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Response, request
from werkzeug.wsgi import get_input_stream

from reranker.core.errors import InvalidInput, TooLarge
from reranker.core.validation import Message, converted, decoded
from reranker.web.limits import MAX_BODY, check_decoded_size
from reranker.web.metrics import OUTCOMES, RERANKED, SYNTHETIC
from reranker.web.schemas import Cause, Error, Failure

JSON = "application/json"

_inflating = threading.Lock()  # One at a time, or many small requests could fill the memory together.

encoded = msgspec.json.Encoder().encode


def raw_body(environ: WSGIEnvironment, limit: int = MAX_BODY) -> bytes:
    """Inflated, if it came gzipped. It can be read only once."""
    stated = environ.get("CONTENT_LENGTH", "")
    if not stated.isdecimal():  # In chunks.
        content = get_input_stream(environ, max_content_length=limit + 1).read()
    elif int(stated) > limit:
        raise _too_large(limit)
    elif len(content := environ["wsgi.input"].read(int(stated))) < int(stated):
        raise InvalidInput("The body is shorter than its Content-Length.")
    return inflated(environ, content, limit)


def inflated(environ: WSGIEnvironment, content: bytes, limit: int) -> bytes:
    if len(content) <= limit and (encoding := environ.get("HTTP_CONTENT_ENCODING")):
        with _inflating:
            return _checked(_decompressed(content, encoding.lower(), limit + 1), limit)
    return _checked(content, limit)


def body(kind: type[Message], limit: int = MAX_BODY) -> Message:
    return decoded(raw_body(request.environ, limit), kind)


def parameters(kind: type[Message]) -> Message:
    """One that is empty counts as left out, but for the query, and for a filter, whose loss would show too much."""
    given = {name: value for name, value in request.args.items() if value or name in ("q", "filter")}
    return converted(given, kind, "parameter", strict=False)


def note_outcome(environ: WSGIEnvironment, reason: str | None, synthetic: bool = False) -> None:
    """Tell the metrics why a search kept the engine's order, or with None, that it was reranked."""
    environ[OUTCOMES] = (*environ.get(OUTCOMES, ()), reason or RERANKED)
    if synthetic:
        note_synthetic(environ)


def note_synthetic(environ: WSGIEnvironment) -> None:
    """Tell the metrics that this request is a load test's."""
    environ[SYNTHETIC] = "true"


def reply(content: Any, status: int = 200) -> Response:
    # Passed through, the body reaches the server as a list, which it sends in one piece.
    return Response(encoded(content), status, content_type=JSON, direct_passthrough=True)


def error_reply(status: int, type: str, reason: str) -> Response:
    reason = reason.encode(errors="replace").decode()
    return reply(Failure(Error(type, reason, [Cause(type, reason)]), status), status)


def _decompressed(content: bytes, encoding: str, most: int) -> bytes:
    if encoding == "identity":
        return content
    if encoding != "gzip":
        raise InvalidInput("Content-Encoding must be gzip, or left out.")
    try:
        return gzip.GzipFile(fileobj=BytesIO(content)).read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("Content-Encoding says gzip, but the body is not.") from error


def _checked(content: bytes, limit: int) -> bytes:
    if len(content) > limit:
        raise _too_large(limit)
    check_decoded_size(content)
    return content


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body may have at most {limit:,} bytes, as sent and once inflated.")
