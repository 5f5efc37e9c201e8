"""A request to rerank hits and its reply, which are the same over HTTP and in a Python application."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from reranker.core.documents import Hit
from reranker.core.events import MAX_HITS, Groups, Name, Query, Score
from reranker.core.settings import Method
from reranker.ranking.experts import Expert
from reranker.service.search.experts import ExpertsReason
from reranker.service.search.reranking import Options

Count = Annotated[int, Meta(ge=0, le=100)]
Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]  # As an id, it stands for its digits, as it does in an event.
OptionalName = Annotated[str, Meta(max_length=512)] | Number | None  # A form's empty field names nobody.


class QueryRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What a rerank and a search have in common."""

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

    def options(self, may_read_history: bool) -> Options:
        return Options(
            method=self.method,
            experts=self.experts,
            explain=self.explain,
            log=self.log,
            synthetic=self.synthetic,
            client=self.client,
            private=not may_read_history,
        )


class HitFields(msgspec.Struct, rename=lambda name: f"_{name}", gc=False):
    """The members of a hit that we read."""

    id: Name | Number
    score: Score | None = None
    index: str | None = None


_HIT_SCHEMA = msgspec.json.schema(HitFields)["$defs"]["HitFields"]


class RerankRequest(QueryRequest, kw_only=True):
    hits: Annotated[list[Annotated[Hit, Meta(extra_json_schema=_HIT_SCHEMA)]], Meta(max_length=MAX_HITS)]


class RerankReply(msgspec.Struct, kw_only=True, omit_defaults=True):
    search_id: str | None  # To send with the visits that follow. None if the search was not logged.
    reranked: bool
    reason: str | None = None  # Why the hits are in the engine's order.
    task: str | None
    hits: list[Hit]
    experts: Sequence[Expert]
    experts_reason: ExpertsReason | None = None


def _name(given: OptionalName) -> str | None:
    return None if given is None else str(given) or None
