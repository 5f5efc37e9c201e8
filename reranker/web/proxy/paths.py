"""What a path means to the cluster."""

import re
from typing import NamedTuple
from urllib.parse import quote

_SEARCH = re.compile(r"(?:/(_all|[^_/][^/]*))?/_(m?)search(/template)?/?")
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
