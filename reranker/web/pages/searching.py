"""What the search pages need beyond the public API. Documents are read with the caller's own rights."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, get_args

import msgspec
from flask import Blueprint, Response, current_app, request
from msgspec.structs import replace

from reranker.core.documents import document_key, split_key
from reranker.core.errors import NotFound, Unavailable
from reranker.core.events import MAX_HITS, Collection, Name, Query, Visit
from reranker.core.settings import Part
from reranker.engines.engine import Access, TextSearch
from reranker.engines.fields import of_type
from reranker.ranking.knowledge import values_of
from reranker.ranking.ranker import RankRequest
from reranker.service.privacy.people import consent_of
from reranker.service.search.messages import Count
from reranker.service.service import Service
from reranker.web.access import Gate, Right
from reranker.web.directory import Colleague, Task
from reranker.web.messages import body, parameters, reply
from reranker.web.schemas import Request

DEMO = "RERANKER_DEMO"  # In the application's config: the people that a visitor may pick, each with their usual task.
MOST_TASKS = 200
LATEST_VISITS = 2_000  # The reports among which a person's rating of a document is looked for.


class NamesRequest(Request):
    users: Annotated[list[Name], msgspec.Meta(max_length=500)]


class MatchesQuery(Request):
    q: Query
    type: Name | None = None
    start: Annotated[int, msgspec.Meta(ge=0, le=MAX_HITS)] = 0
    size: Count = 10


class DocumentQuery(Request):
    doc: Name
    index: Name | None = None
    user: Name | None = None


class Visited(Request):
    doc: Name
    collection: Collection | None = None


class DocumentsRequest(Request):
    docs: Annotated[list[Visited], msgspec.Meta(max_length=100)]


def searching(service: Service, gate: Gate) -> Blueprint:
    routes, settings = Blueprint("searching", __name__), service.settings

    def person(user: str) -> Colleague:
        """As others may see them, which is without their groups."""
        return replace(gate.people.get(user) or Colleague(user, user), groups=[])

    def choices(user: str | None) -> dict[str, bool]:
        with suppress(Unavailable):  # Searching goes on without the journal.
            if user:
                consent = consent_of(service.stores, user)
                return {"opted_out": consent.opted_out, "volunteer": consent.volunteer}
        return {}

    def access() -> Access:
        return gate.access(request.environ, gate.admit(request.environ, Right.OWN))

    def learned_tasks() -> list[Task]:
        with suppress(Unavailable):
            tasks = service.reader.view(RankRequest("", [])).generation.ranker.model.tasks
            return [Task(task, task) for task in sorted(filter(None, tasks))[:MOST_TASKS]]
        return []

    @routes.get("/session")
    def session() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        cast = [
            {"person": person(user), "task": task, "groups": gate.people[user].groups, **choices(user)}
            for user, task in current_app.config.get(DEMO, {}).items()
        ]
        return reply(
            {
                "person": caller.user and person(caller.user),
                **choices(caller.user),
                "cast": cast,
                "tasks": gate.directory.tasks or learned_tasks(),
                "fields": {part: settings.fields(part) for part in get_args(Part)},
                "metadata": settings.metadata,
                "experts": settings.experts,
            }
        )

    @routes.post("/names")
    def names() -> Response:
        gate.admit(request.environ, Right.OWN)
        return reply([person(user) for user in body(NamesRequest).users])

    @routes.get("/types")
    def types() -> Response:
        """Of the best matches, the commonest first."""
        rights, engine = access(), service.stores.engine
        hits = engine.search(TextSearch(query=parameters(MatchesQuery).q, size=settings.window), rights).hits
        found = Counter(str(value) for hit in hits for value in values_of(engine.document(hit).get("type")))
        return reply([name for name, _ in found.most_common()])

    @routes.get("/engine-order")
    def engine_order() -> Response:
        rights, asked = access(), parameters(MatchesQuery)
        filters = of_type(settings, asked.type)
        search = TextSearch(query=asked.q, start=asked.start, size=asked.size, filters=filters)
        return reply(service.stores.engine.search(search, rights).hits)

    @routes.get("/document")
    def document() -> Response:
        caller, asked = gate.admit(request.environ, Right.OWN), parameters(DocumentQuery)
        (key,) = service.stores.engine.keys([{"_id": asked.doc, "_index": asked.index}])
        if not (hits := service.stores.engine.fetch([key], gate.access(request.environ, caller))):
            raise NotFound("There is no such document, or you may not see it.")
        user = caller.acting_as(asked.user)
        rating = _rating(service, user, key) if user and Right.HISTORY in caller.rights else None
        return reply({"collection": split_key(key)[0], "hit": hits[0], "rating": rating})

    @routes.post("/documents")
    def documents() -> Response:
        """In the order asked for, with null for any that has gone or that the caller may not see."""
        rights, engine = access(), service.stores.engine
        keys = [service.stores.naming().key(each.collection, each.doc) for each in body(DocumentsRequest).docs]
        hits = engine.fetch(list(dict.fromkeys(keys)), rights)
        found = dict(zip(engine.keys(hits), hits, strict=True))
        return reply([found.get(key) for key in keys])

    return routes


def _rating(service: Service, user: str, key: str) -> float | None:
    """The latest that a person gave a document. The document can be read without it while the journal is down."""
    with suppress(Unavailable):
        ratings = [
            (visit.rated_at or visit.time, visit.rating)
            for visit in service.stores.journal.of_user(user, Visit, LATEST_VISITS)
            if isinstance(visit, Visit)
            and visit.rating
            and document_key(service.stores.naming().resolve(visit.collection), visit.doc) == key
        ]
        return max(ratings)[1] if ratings else None
    return None
