"""The bodies of requests and replies."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from reranker.core.documents import Hit
from reranker.core.events import MAX_HITS, Collection, Groups, Name, Query, Score, SearchId, TaskProfile
from reranker.engines.engine import Filter
from reranker.service.search.messages import Count, Number, QueryRequest


class Request(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class SearchRequest(QueryRequest, kw_only=True):
    start: Annotated[int, Meta(ge=0, le=MAX_HITS)] = msgspec.field(default=0, name="from")
    size: Annotated[int, Meta(ge=0, le=1_000)] = 10
    sort: Literal["relevance", "date", "title"] = "relevance"
    type: Annotated[str, Meta(max_length=512)] | None = None  # Only documents of this type.
    filter: Filter | None = None
    index: Name | None = None
    template: Name | None = None
    params: dict[str, Any] = msgspec.field(default_factory=dict)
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
