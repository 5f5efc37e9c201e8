"""Keeping callers without the admin key away from a journal that is kept in the cluster.

The guard refuses whatever names or matches the journal's index, however it is compressed, padded or escaped. A script
or a template can still put a name together, which only the cluster's own security can bar.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote, unquote_plus

from msgspec.structs import replace

from reranker.core.errors import Forbidden, InvalidInput, TooLarge
from reranker.proxy.forwarding import ClusterRequest, held
from reranker.proxy.paths import search_endpoint

MAX_INSPECTED_BYTES = 16 << 20  # Of any body but an upload of documents, which is inspected as it streams.
_OVERLAP_BYTES = 8_192  # Room for the longest name, escaped and in UTF-32, to straddle two chunks.

_UPLOAD = re.compile(r"(?:/[^_/][^/]*)?/_(?:bulk|doc|create|update)(?:/[^/]*)?")
_WITH_HIDDEN = re.compile(r"expand_wildcards[^&{}]{0,200}(?:all|hidden)")
_INDEX_MEMBER = re.compile(r'"_?(?:index|indices)"\s*+:\s*+(\[[^\[\]]*+\]|"[^"]*+")')
_INDEX_PARAM = re.compile(r"(?:^|[&;])index=([^&;]*)")
_OVER_ALL_INDICES = frozenset({"_search", "_msearch", "_async_search", "_count"})
_ESCAPE = re.compile(r"\\u00([0-9a-fA-F]{2})")
_OTHER_FORMAT = re.compile("cbor|smile|yaml", re.IGNORECASE)


def guarded(request: ClusterRequest, names: Collection[str]) -> ClusterRequest:
    """The request, whose body must not be compressed. One that streams is broken off before the cluster can act."""
    path, query = unquote(request.path), unquote_plus(request.query)
    if _OTHER_FORMAT.search(request.headers.get("content-type", "") + query.partition("source_content_type=")[2][:60]):
        raise InvalidInput("With the journal in the cluster, the proxy takes bodies only as JSON.")
    endpoint, is_upload = search_endpoint(request.path), _UPLOAD.fullmatch(request.path)
    chunks = [request.body] if isinstance(request.body, bytes) else request.body
    body = held(_watched(chunks, names)) if is_upload else held(chunks, MAX_INSPECTED_BYTES)
    if not (is_upload or isinstance(body, bytes)):
        raise TooLarge(f"With the journal in the cluster, such a request may have {MAX_INSPECTED_BYTES >> 20} MiB.")
    text = _plain(query.encode() + b"\n" + (body if isinstance(body, bytes) and not is_upload else b""))

    first = path.lstrip("/").partition("/")[0]
    targets = ["_all" if first in _OVER_ALL_INDICES else first, *_INDEX_PARAM.findall(query)]
    targets += _INDEX_MEMBER.findall(text)
    with_hidden = _WITH_HIDDEN.search(text) is not None
    patterns = {pattern for target in targets for pattern in re.findall(r'[^\s",\[\]]+', target)}
    # The words of a search are no reference to an index, and it must be possible to search for any.
    named_in = [path, *targets] if endpoint else [path, text]
    for name in names:
        if any(name in each for each in named_in) or any(_matches(each, name, with_hidden) for each in patterns):
            raise _refusal()
    return replace(request, body=body)


def _matches(pattern: str, name: str, with_hidden: bool) -> bool:
    """Errs towards a match. Unless asked to, a wildcard finds a hidden index only if both start with a dot."""
    first, *rest = ("*" if pattern == "_all" else pattern.rpartition(":")[2]).split("*")
    may_find = bool(rest) and (with_hidden or first.startswith("."))
    return may_find and name.startswith(first) and all(piece.rstrip("-0123456789") in name for piece in rest)


def _watched(chunks: Iterable[bytes], names: Collection[str]) -> Iterator[bytes]:
    seen = b""
    for chunk in chunks:
        seen = seen[-_OVERLAP_BYTES:] + chunk
        text = _plain(seen)
        if any(f'"{name}' in text or f"<{name}" in text for name in names):  # A document may well mention it.
            raise _refusal()
        yield chunk


def _plain(content: bytes) -> str:
    """JSON with its escapes undone. Without its zero bytes, UTF-16 reads as ASCII."""
    text = content.replace(b"\0", b"").decode(errors="replace")
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)


def _refusal() -> Forbidden:
    return Forbidden("The journal holds people's histories, so it takes the admin key.")
