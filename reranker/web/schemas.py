"""The bodies of requests and replies."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from reranker.core.documents import Hit
from reranker.core.events import MAX_HITS, Collection, Groups, Name, Query, Score, SearchId, TaskProfile
from reranker.core.settings import Method
from reranker.engines.engine import Filter
from reranker.ranking.experts import Expert
from reranker.service.search.experts import ExpertsReason

Count = Annotated[int, Meta(ge=0, le=100)]
Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]  # As an id, it stands for its digits, as it does in an event.
OptionalName = Annotated[str, Meta(max_length=512)] | Number | None  # A form's empty field names nobody.


class Request(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Asking(Request, kw_only=True):
    query: Query
    given_user: OptionalName = msgspec.field(default=None, name="user")
    given_task: OptionalName = msgspec.field(default=None, name="task")
    groups: Groups = []
    client: Name | None = None
    method: Method | None = None
    experts: Count = 5
    explain: bool = False
    log: bool = True
    synthetic: bool = False

    @property
    def user(self) -> str | None:
        return _name(self.given_user)

    @property
    def task(self) -> str | None:
        return _name(self.given_task)


def _name(given: OptionalName) -> str | None:
    return None if given is None else str(given) or None


class HitFields(msgspec.Struct, rename=lambda name: f"_{name}", gc=False):
    """The members of a hit that we read."""

    id: Name | Number
    score: Score | None = None
    index: str | None = None


_HIT_SCHEMA = msgspec.json.schema(HitFields)["$defs"]["HitFields"]


class RerankRequest(Asking, kw_only=True):
    hits: Annotated[list[Annotated[Hit, Meta(extra_json_schema=_HIT_SCHEMA)]], Meta(max_length=MAX_HITS)]


class RerankReply(msgspec.Struct, kw_only=True, omit_defaults=True):
    search_id: str | None
    reranked: bool
    reason: str | None = None
    task: str | None
    hits: list[Hit]
    experts: Sequence[Expert]
    experts_reason: ExpertsReason | None = None


class SearchRequest(Asking, kw_only=True):
    start: Annotated[int, Meta(ge=0, le=MAX_HITS)] = msgspec.field(default=0, name="from")
    size: Annotated[int, Meta(ge=0, le=1_000)] = 10
    sort: Literal["relevance", "date", "title"] = "relevance"
    type: Annotated[str, Meta(max_length=512)] | None = None  # Only documents of this type.
    filter: Filter | None = None
    index: Name | None = None
    template: Name | None = None
    params: dict[str, Any] = {}
    search_id: SearchId | None = None  # That of an earlier page, to continue its list.


class ExpertsQuery(Request, kw_only=True):
    q: Query
    user: Name | None = None
    task: Name | None = None
    method: Literal["auto", "thesis"] = "auto"
    size: Count = 10
    index: Name | None = None
    filter: str | None = None  # JSON.


class RelatedQuery(Request, kw_only=True):
    doc: Name
    collection: Collection | None = None
    user: Name | None = None
    profile: Name | None = None
    size: Count = 10
    filter: str | None = None  # JSON.


class Related(msgspec.Struct):
    hits: list[Hit]


class Status(msgspec.Struct):
    status: str


class Recorded(msgspec.Struct):
    accepted: int
    new: int


class TokenRequest(Request, kw_only=True):
    user: Name | Number
    groups: Groups = []
    filter: Filter | None = None


class TokenReply(msgspec.Struct):
    token: str
    expires_in: int
    user: str


class ConsentRequest(Request, kw_only=True):
    opted_out: bool | None = None
    volunteer: bool | None = None


class ProfileRequest(Request, kw_only=True):
    description: Query = ""
    wanted: Annotated[dict[Name, Name | Score], Meta(max_length=50)] = {}
    default: bool = False


class Profiles(msgspec.Struct):
    profiles: list[TaskProfile]


class Deleted(msgspec.Struct):
    deleted: str


class Erased(msgspec.Struct, omit_defaults=True):
    erased: int  # Events.
    similar: list[str] = []  # If there were none: the names that are spelt nearly alike.


class Cause(msgspec.Struct):
    type: str
    reason: str


class Error(Cause):
    root_cause: list[Cause]


class Failure(msgspec.Struct):
    """In Elasticsearch's shape."""

    error: Error
    status: int
