"""Reading a request strictly enough that it means the same when it is written out again."""

import json
from collections.abc import Mapping
from typing import Any, NoReturn
from urllib.parse import parse_qsl

import msgspec

from reranker.engines.templates import Body

Params = Mapping[str, Any]  # Those of the URL, or the header line of a multi-search.

MAX_SEARCHES = 50  # In a multi-search. More is a batch job, not a page.


class PassThrough(Exception):
    """The request is to go to the cluster as it came. Each of its searches has a reason from `core.outcomes`."""

    def __init__(self, *reasons: str) -> None:
        self.reasons, self.reason = reasons, reasons[0]


def parsed(text: bytes) -> Body:
    """A JSON object in which no member is doubled, and no decimal has been rounded."""
    try:
        body = _decode(text.decode())
        msgspec.json.encode(body)  # Fails on half of a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise PassThrough("unreadable") from error
    if not isinstance(body, dict):
        raise PassThrough("unreadable")
    return body


def url_params(query: str) -> dict[str, str]:
    pairs = parse_qsl(query, keep_blank_values=True)
    if ";" in query or len(dict(pairs)) < len(pairs):  # Servers differ on what these mean.
        raise PassThrough("unreadable")
    return dict(pairs)


def single_search(body: bytes, params: Params) -> bytes:
    """The search's JSON, which may be in the URL."""
    if "source" not in params:
        return body or b"{}"
    if body or params.get("source_content_type") != "application/json":
        raise PassThrough("unreadable")
    return str(params["source"]).encode()


def multi_search(body: bytes) -> list[tuple[bytes, bytes]]:
    """The header line and the body line of each search."""
    *lines, last = body.split(b"\n")
    if last or len(lines) % 2 or not 0 < len(lines) <= 2 * MAX_SEARCHES or not lines[0]:
        raise PassThrough("unreadable")
    return [(header.strip() or b"{}", line) for header, line in zip(lines[::2], lines[1::2], strict=True)]


def _without_doubles(members: list[tuple[str, Any]]) -> Body:
    if len(body := dict(members)) < len(members):
        raise ValueError("a member is doubled")
    return body


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(object_pairs_hook=_without_doubles, parse_float=msgspec.Raw, parse_constant=_not_json).decode
