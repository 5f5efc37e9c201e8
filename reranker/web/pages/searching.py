"""What the search pages need beyond the public API. Documents are read with the caller's own rights."""

from collections import Counter
from contextlib import suppress
from typing import Annotated

import msgspec
from flask import Blueprint, Response, current_app, request

from reranker.core.documents import split_key
from reranker.core.errors import NotFound, Unavailable
from reranker.core.events import MAX_HITS, Name, Query
from reranker.engines.engine import Access, TextSearch
from reranker.ranking.knowledge import values_of
from reranker.ranking.ranker import RankRequest
from reranker.service.service import Service
from reranker.web.access import Gate, Right
from reranker.web.messages import body, parameters, reply
from reranker.web.pages.directory import Person, Task, read_directory
from reranker.web.schemas import Count, Request

DEMO = "RERANKER_DEMO"  # In the application's config: the people that a visitor may pick, each with their usual task.
MOST_TASKS = 200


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


def searching(service: Service, gate: Gate) -> Blueprint:
    routes, settings = Blueprint("searching", __name__), service.settings
    directory = read_directory(settings.people_file)
    people = {person.id: person for person in directory.people}

    def person(user: str) -> Person:
        return people.get(user) or Person(user, user)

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
        cast = current_app.config.get(DEMO, {})
        names = "title", "body", "type", "date", "author", "id"
        return reply(
            {
                "person": caller.user and person(caller.user),
                "cast": [{"person": person(user), "task": task} for user, task in cast.items()],
                "tasks": directory.tasks or learned_tasks(),
                "fields": {name: getattr(settings, f"{name}_field") for name in names},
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
        filters = [{"term": {settings.type_field: asked.type}}] if asked.type else []
        search = TextSearch(query=asked.q, start=asked.start, size=asked.size, filters=filters)
        return reply(service.stores.engine.search(search, rights).hits)

    @routes.get("/document")
    def document() -> Response:
        rights, asked, engine = access(), parameters(DocumentQuery), service.stores.engine
        (key,) = engine.keys([{"_id": asked.doc, "_index": asked.index or settings.index}])
        if not (hits := engine.fetch([key], rights)):
            raise NotFound("There is no such document, or you may not see it.")
        return reply({"collection": split_key(key)[0], "hit": hits[0]})

    return routes
