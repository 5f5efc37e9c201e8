"""Who is calling, and what they may do."""

import hmac
from collections.abc import Iterable, Mapping
from enum import Flag, auto
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import msgspec
from itsdangerous import BadData, SignatureExpired, URLSafeTimedSerializer
from msgspec.structs import astuple

from reranker.cluster.credentials import authorization
from reranker.core.errors import Forbidden, Unauthorised
from reranker.core.events import Groups, Name
from reranker.core.validation import converted, decoded
from reranker.engines.engine import Access, Filter
from reranker.service.stores import Stores
from reranker.web.directory import read_directory
from reranker.web.limits import check_depth

Environ = Mapping[str, Any]

CREDENTIAL_HEADERS = (
    "authorization",
    "es-security-runas-user",
    "es-client-authentication",
    "opendistro_security_impersonate_as",
)
FORWARDED = frozenset({"HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_HOST", "HTTP_X_REAL_IP", "HTTP_VIA"})


class Right(Flag):
    OWN = auto()  # Search, report and choose, as one person.
    ANYONE = auto()  # The same as anyone, with hits and credentials of the caller's own: a trusted back end.
    WRITE = auto()  # Send the cluster any request, issue tokens, and make choices for anyone.
    HISTORY = auto()  # Read or erase the history of whoever the caller may act as.
    OPERATE = auto()


NEEDS = {
    Right.ANYONE: "the API key",
    Right.WRITE: "the API key",
    Right.HISTORY: "the admin key, or its owner signed on",
    Right.OPERATE: "the admin key",
}


class Caller(msgspec.Struct, frozen=True):
    rights: Right
    user: str | None = None  # The one person that a token or a sign-on acts as.
    filter: Filter | None = None
    groups: Groups = []

    def acting_as(self, user: str | None) -> str | None:
        if self.user and user not in (None, self.user):
            raise Forbidden("A token or a sign-on acts for its own user only.")
        return self.user or user


class Claims(msgspec.Struct, array_like=True):
    """What a token says of its bearer."""

    user: Name
    filter: Filter | None
    groups: Groups = []


OPERATOR = Caller(Right.OWN | Right.ANYONE | Right.WRITE | Right.HISTORY | Right.OPERATE)
BACK_END = Caller(Right.OWN | Right.ANYONE | Right.WRITE)
FRONT_END = Caller(Right.OWN | Right.ANYONE)


class Gate:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._settings = stores, stores.settings
        settings = self._settings
        self.keyless = not (settings.api_key or settings.search_key or settings.admin_key or settings.signon_key)
        self.directory = read_directory(self._settings.people_file)
        self.people = {person.id: person for person in self.directory.people}

    def admit(self, environ: Environ, right: Right) -> Caller:
        caller = self._identify(environ)
        if right not in caller.rights:
            raise Forbidden(f"This takes {NEEDS[right]}.")
        return caller

    def token(self, user: str, filter: Filter | None, groups: Groups) -> str:
        check_depth(filter, "filter")
        return self._signer().dumps([user, filter, groups])

    def access(self, environ: Environ, caller: Caller, filter: Filter | None = None) -> Access:
        """The rights to search with: never the service's own."""
        check_depth(filter, "filter")
        if not caller.user:
            given = ((name, environ.get(_variable(name))) for name in CREDENTIAL_HEADERS)
            return Access(
                {name: value for name, value in given if value} or authorization(self._settings.caller_auth), filter
            )
        if filter:  # A filter can look into other documents, or run a script, under the search credential.
            raise Forbidden("A browser's only `filter` is the one in its token or sign-on.")
        if not self._settings.cluster_url:
            return Access({}, caller.filter)
        if not self._settings.search_auth:
            raise Forbidden("Searching from a browser needs a credential for that purpose: set RERANKER_SEARCH_AUTH.")
        if not caller.filter:
            raise Forbidden(
                'Searching from a browser needs a permission filter. For everything, use {"match_all": {}}.'
            )
        return Access(authorization(self._settings.search_auth), caller.filter)

    def _identify(self, environ: Environ) -> Caller:
        settings = self._settings
        if self.keyless:
            if not _is_local(environ):
                raise Unauthorised("With no key set, only local requests are answered. Set RERANKER_API_KEY.")
            self._check_origin(environ)
        if token := environ.get("HTTP_X_RERANKER_TOKEN"):
            return self._bearer(token)
        if self.keyless:
            return OPERATOR
        # A sign-on proxy replaces X-Reranker-Key with its own key, or adds that to it.
        key, admin_key = environ.get("HTTP_X_RERANKER_KEY", ""), environ.get("HTTP_X_RERANKER_ADMIN_KEY", "")
        if _holds(admin_key or key, settings.admin_key):
            return OPERATOR
        if admin_key:
            raise Unauthorised("The key in X-Reranker-Admin-Key is wrong.")
        if _holds(key, settings.api_key):
            return BACK_END
        if _holds(key, settings.search_key):
            return FRONT_END
        if _holds(key, settings.signon_key):
            return self._signed_on(environ)
        raise Unauthorised("The key in X-Reranker-Key is wrong." if key else "Send a key in X-Reranker-Key.")

    def _bearer(self, token: str) -> Caller:
        """The API key's holder can sign anything, so no token ever grants more than that key does."""
        try:
            claims = self._signer().loads(token, max_age=self._settings.token_seconds)
        except SignatureExpired as error:
            raise Unauthorised("The token has expired.") from error
        except BadData as error:
            raise Unauthorised("The token is not valid.") from error
        return Caller(Right.OWN, *astuple(converted(claims, Claims, "token")))

    def _signed_on(self, environ: Environ) -> Caller:
        """The sign-on proxy adds its key to whatever a browser sends, so a page elsewhere must not be the sender."""
        self._check_origin(environ)
        if not (user := header_text(environ, self._settings.signon_header)):
            raise Unauthorised(f"The sign-on proxy sent no {self._settings.signon_header}.")
        filter = header_text(environ, "X-Reranker-Filter")
        permitted = decoded(filter, Filter, "X-Reranker-Filter") if filter else None
        check_depth(permitted, "X-Reranker-Filter")
        groups = header_groups(environ) or (self.people[user].groups if user in self.people else [])
        return Caller(Right.OWN | Right.HISTORY, converted(user, Name, "user"), permitted, groups)

    def _check_origin(self, environ: Environ) -> None:
        origin, site = environ.get("HTTP_ORIGIN"), environ.get("HTTP_SEC_FETCH_SITE")
        if site in ("same-origin", "none") or origin in self._settings.origins or not (origin or site):
            return
        if site or origin.partition("://")[2] != environ.get("HTTP_HOST"):  # type: ignore[union-attr]
            raise Forbidden("A page on another origin may call this service only if RERANKER_ORIGINS lists it.")

    def _signer(self) -> URLSafeTimedSerializer:
        """The first key signs and any key verifies, so tokens outlive a rotation."""
        settings = self._settings
        keys = settings.api_key or settings.admin_key or settings.signon_key or (self._stores.journal.identity,)
        return URLSafeTimedSerializer(keys[::-1], salt="token", signer_kwargs={"digest_method": sha256})


def header_text(environ: Environ, name: str) -> str | None:
    """WSGI gives a header's bytes as Latin-1, and names are sent as UTF-8."""
    value: str | None = environ.get(_variable(name))
    return value and value.encode("latin-1", "replace").decode(errors="replace")


def header_groups(environ: Environ) -> Groups:
    names = (name.strip() for name in (header_text(environ, "X-Reranker-Groups") or "").split(","))
    return converted(list(dict.fromkeys(filter(None, names))), Groups, "X-Reranker-Groups")


def _variable(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")


def _holds(header: str, keys: Iterable[str]) -> bool:
    """Whether a header is one of some keys, or one of its two copies is. Every key is tried, in constant time."""
    whole = header.encode("latin-1", "replace")
    given = [whole, *map(bytes.strip, whole.split(b",", 1))] if b"," in whole else [whole]
    return any([hmac.compare_digest(each, key.encode()) for each in given for key in keys])  # noqa: C419


def _is_local(environ: Environ) -> bool:
    """The Host is checked too, or a name that a web page has pointed at 127.0.0.1 would pass as local."""
    return (
        _is_loopback(environ.get("REMOTE_ADDR", ""))
        and _is_loopback(environ.get("HTTP_HOST", "localhost"))
        and environ.keys().isdisjoint(FORWARDED)
    )


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        name = host if host.count(":") > 1 and "[" not in host else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
