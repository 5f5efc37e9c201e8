"""What a path means to the cluster."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote, unquote

_SEARCH = re.compile(r"(?:/(_all|[^_/][^/]*))?/_(m?)search(/template)?/?")
_WITH_HIDDEN = re.compile(r"expand_wildcards=[^&]*(all|hidden)")
_DATE_MATH = re.compile(r"%3C.*?%3E")
_DOCUMENT = re.compile(r"(/[^_/][^/]*/_(?:doc|create|update|source|explain|termvectors)/)(.+)")


class Endpoint(NamedTuple):
    target: str  # The index expression, still quoted.
    multi: bool
    template: bool


def search_endpoint(path: str) -> Endpoint | None:
    found = _SEARCH.fullmatch(path)
    return Endpoint(found[1] or "_all", bool(found[2]), bool(found[3])) if found else None


def requoted(path: bytes) -> str:
    """The path as it was sent, from the unquoted form that WSGI gives.

    That form cannot tell `%2F` from a slash, but the cluster's routes can: in an id or in date math it was quoted.
    """
    quoted = _DATE_MATH.sub(lambda name: name[0].replace("/", "%2F"), quote(path, safe="/*,:"))
    document = _DOCUMENT.fullmatch(quoted)
    return document[1] + document[2].replace("/", "%2F") if document else quoted


def reaches(hidden_index: str, path: str, query: str, body: bytes) -> bool:
    """Whether a request plainly names or matches the index. There are subtler ways, which only the cluster can bar."""
    endpoint = search_endpoint(path)
    patterns = unquote(endpoint.target if endpoint else path.lstrip("/").partition("/")[0]).split(",")
    if _WITH_HIDDEN.search(unquote(query)):
        patterns = ["*" if pattern == "_all" else pattern for pattern in patterns]
    else:  # A wildcard then finds a hidden index only if both start with a dot.
        patterns = [pattern for pattern in patterns if pattern.startswith(".")]
    names_indices = not endpoint or endpoint.multi
    return (
        hidden_index in unquote(path)
        or any(fnmatchcase(hidden_index, pattern) for pattern in patterns)
        or (names_indices and f'"{hidden_index}'.encode() in body)
    )
