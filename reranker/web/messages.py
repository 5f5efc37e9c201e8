"""Reading requests and writing replies."""

import gzip
import threading
import zlib
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any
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
CHUNK_BYTES = 1 << 16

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
    return plain_body(content, environ.get("HTTP_CONTENT_ENCODING"), limit)


def plain_body(content: bytes, encoding: str | None, limit: int) -> bytes:
    """Return a body that has arrived, inflated if need be, unless it is too large to decode."""
    if len(content) > limit:
        raise _too_large(limit)
    if encoding:
        with _inflating:
            content = b"".join(inflated(BytesIO(content), encoding, limit))
    check_decoded_size(content)
    return content


def inflated(source: IO[bytes], encoding: str | None, limit: int) -> Iterator[bytes]:
    """Give a body's chunks as they are read. `limit` bounds what a compressed one may grow to."""
    if (encoding or "identity").lower() == "identity":
        yield from iter(partial(source.read, CHUNK_BYTES), b"")
    elif str(encoding).lower() == "gzip":
        file = gzip.GzipFile(fileobj=source)
        try:
            while chunk := file.read(CHUNK_BYTES):
                if file.tell() > limit:
                    raise _too_large(limit)
                yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput("Content-Encoding says gzip, but the body is not.") from error
    else:
        raise InvalidInput("Content-Encoding must be gzip, or left out.")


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


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body may have at most {limit:,} bytes, as sent and once inflated.")
