"""What a path means to the cluster."""

import re
from itertools import pairwise
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote, unquote

from reranker.core.errors import InvalidInput

_INDEX = r"/(?:_all|[^_/][^/]*)"
_SEARCH = re.compile(rf"({_INDEX})?/_(m?)search(/template)?/?")
_OTHER_SEARCH = re.compile(rf"(?:{_INDEX})?/_(?:async|knn)_search/?|/_application/search_application/[^/]+/_search")
_QUERIES = r"m?search(?:/template)?|count|mget|field_caps|terms_enum|validate/query|explain/[^/]+"
_READS = {
    "GET": re.compile(
        rf"/|(?:{_INDEX})?/_(?:{_QUERIES}|mapping)/?|{_INDEX}/_(?:doc|source)/[^/]+|/_search/scroll|/_render/template"
    ),
    "HEAD": re.compile(rf"/|{_INDEX}(?:/_(?:doc|source)/[^/]+)?"),
    "POST": re.compile(
        rf"(?:{_INDEX})?/_(?:{_QUERIES})/?|{_INDEX}/_(?:pit|search/point_in_time)|/_search/scroll|/_render/template"
    ),
    "DELETE": re.compile(r"/_pit"),  # OpenSearch's way to close one, and both ways to end a scroll, also take `_all`.
}
_DATE_MATH = re.compile(r"%3C[^%]*+(?:%(?!3[CE])[^%]*+)*+%3E")
_DOCUMENT = re.compile(rf"({_INDEX}/_(?:doc|create|update|source|explain|termvectors)/)(.+)")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Endpoint(NamedTuple):
    target: str  # The index expression, still quoted.
    multi: bool
    template: bool


def search_endpoint(path: str) -> Endpoint | None:
    found = _SEARCH.fullmatch(path)
    return Endpoint((found[1] or "/_all")[1:], bool(found[2]), bool(found[3])) if found else None


def is_other_search(path: str) -> bool:
    """Whether this is a search whose reply is not that of `_search`, or not yet there."""
    return _OTHER_SEARCH.fullmatch(path) is not None


def only_reads(method: str, path: str) -> bool:
    """Whether a request searches or reads documents, and can do nothing else."""
    return method in _READS and _READS[method].fullmatch(path) is not None


def as_sent(text: str) -> str:
    """A raw path or query, given as WSGI gives bytes, in a form that reaches the cluster unchanged."""
    if _STRAY_PERCENT.search(text):  # The cluster would refuse it, whereas urllib3 would quote the whole once more.
        raise InvalidInput("The URL has a % that is not followed by two hexadecimal digits. Send it as %25.")
    return quote(text, safe=punctuation, encoding="latin-1")


def sent_path(raw_uri: str | None, script_name: str, path_info: str) -> str:
    """The path that the caller sent, less the prefix that the application is mounted under.

    WSGI's own `PATH_INFO` is unquoted, which makes `/scratch%2F` the index `scratch`. Most servers also give the URI.
    """
    path = (raw_uri or "").partition("?")[0]
    unmounted = "/" + path.split("/", script_name.count("/") + 1)[-1]
    for candidate in unmounted, path:
        if candidate.startswith("/") and unquote(candidate, "latin-1").lstrip("/") == path_info.lstrip("/"):
            return as_sent(candidate)
    return requoted(path_info.encode("latin-1") or b"/")


def requoted(path: bytes) -> str:
    """The path as it was sent, from its unquoted form. Refuses one with a slash that may have been part of a name."""
    quoted = _DATE_MATH.sub(lambda name: name[0].replace("/", "%2F"), quote(path, safe="/*,:"))
    if (document := _DOCUMENT.fullmatch(quoted)) and not quoted.endswith("/"):
        return document[1] + document[2].replace("/", "%2F")
    segments = quoted.split("/")[1:]
    if all(all(pair) and any(name.startswith("_") for name in pair) for pair in pairwise(segments)):
        return quoted
    raise InvalidInput(
        "This path is ambiguous, because the WSGI server does not say which of its slashes were sent as %2F. "
        "Use `reranker serve`, or a server that sets RAW_URI or REQUEST_URI."
    )
