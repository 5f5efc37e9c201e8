"""The routes for searching and reporting."""

from flask import Blueprint, Response, request
from msgspec.structs import replace

from reranker.core.documents import document_key
from reranker.core.errors import Forbidden, InvalidInput, TooLarge
from reranker.core.events import Event, Feedback, Search, Visit, digest, encode_event
from reranker.core.search_id import named_search, search_from_id
from reranker.engines.engine import Access, Filter, TextSearch
from reranker.formats import parse_events
from reranker.ranking.ranker import RankRequest
from reranker.service.search.reranking import Options
from reranker.service.service import Service
from reranker.storage.journal import Journal
from reranker.web import schemas
from reranker.web.access import Caller, Gate, Right
from reranker.web.limits import MAX_BODY, MAX_BROWSER_BODY, MAX_BROWSER_EVENTS, MAX_EVENTS, EventRate, check_depth
from reranker.web.messages import (
    body,
    converted,
    decoded,
    note_outcome,
    note_synthetic,
    options_of,
    parameters,
    raw_body,
    reply,
)

_HITS = list[schemas.HitFields]


def api(service: Service, gate: Gate) -> Blueprint:
    routes, settings = Blueprint("api", __name__, url_prefix="/_rerank"), service.settings
    rate = EventRate()

    def access(caller: Caller, filter: str | None) -> Access:
        return gate.access(request.environ, caller, None if filter is None else decoded(filter, Filter, "filter"))

    @routes.post("", provide_automatic_options=False)
    def rerank() -> Response:
        environ = request.environ
        gate.admit(environ, Right.ANYONE)
        asked = decoded(raw_body(environ), schemas.RerankRequest)
        scores = [hit.score for hit in converted(asked.hits, _HITS, "`hits`")]
        keys = service.stores.engine.keys(asked.hits)
        ranked = RankRequest(asked.query, keys, scores, asked.user, asked.task, groups=asked.groups)
        options = options_of(environ, asked)
        outcome = service.reranking.rank(ranked, options)
        note_outcome(environ, outcome.reason)
        return reply(
            schemas.RerankReply(
                search_id=service.reranking.log(ranked, options, outcome),
                reranked=not outcome.reason,
                reason=outcome.reason,
                task=outcome.task,
                hits=outcome.apply(asked.hits),
                experts=outcome.experts,
                experts_reason=outcome.experts_reason,
            )
        )

    @routes.post("/search")
    def search() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        asked = body(schemas.SearchRequest, _body_limit(caller))
        check_depth(asked.params, "params")
        _check_target(caller, asked.index, asked.template, asked.params)
        search = TextSearch(
            query=asked.query,
            start=asked.start,
            size=asked.size,
            sort=asked.sort,
            filters=[{"term": {settings.type_field: asked.type}}] if asked.type else [],
            index=asked.index,
            template=asked.template,
            params=asked.params,
        )
        rights = gate.access(request.environ, caller, asked.filter)
        user, options = caller.acting_as(asked.user), options_of(request.environ, asked)
        page = service.searching.search(search, user, asked.task, options, rights)
        note_outcome(request.environ, page.reason)
        return reply(page)

    @routes.get("/experts")
    def experts() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        asked = parameters(schemas.ExpertsQuery)
        _check_target(caller, asked.index)
        search, options = TextSearch(query=asked.q, index=asked.index), Options(method=asked.method, experts=asked.size)
        user = caller.acting_as(asked.user)
        return reply(service.searching.experts(search, user, asked.task, options, access(caller, asked.filter)))

    @routes.get("/related")
    def related() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        asked = parameters(schemas.RelatedQuery)
        doc, user = document_key(asked.collection or settings.index, asked.doc), caller.acting_as(asked.user)
        hits = service.related.documents(doc, user, asked.profile, asked.size, access(caller, asked.filter))
        return reply(schemas.Related(hits))

    @routes.post("/events")
    def events() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        reported = _feedback(parse_events(raw_body(request.environ, _body_limit(caller))))
        if len(reported) > (most := MAX_BROWSER_EVENTS if caller.user else MAX_EVENTS):
            raise TooLarge(f"A request may hold {most:,} events. Send the rest in another.")
        if caller.user:
            rate.spend(caller.user, len(reported))
            reported = _as_own(reported, caller, service.stores.journal)
        if reported and all(map(_is_synthetic, reported)):
            note_synthetic(request.environ)
        return reply(schemas.Recorded(len(reported), service.recorder.record(reported)))

    @routes.post("/tokens")
    def tokens() -> Response:
        gate.admit(request.environ, Right.ANYONE)
        asked = body(schemas.TokenRequest)
        return reply(
            schemas.TokenReply(gate.token(str(asked.user), asked.filter, asked.groups), settings.token_seconds)
        )

    return routes


def _body_limit(caller: Caller) -> int:
    return MAX_BROWSER_BODY if caller.user else MAX_BODY


def _is_synthetic(event: Feedback) -> bool:
    served = search_from_id(named_search(event))
    return event.synthetic or bool(served and served.synthetic)


def _check_target(caller: Caller, *choices: object) -> None:
    if caller.user and any(choices):
        raise Forbidden("A browser searches the default index with the default template.")


def _feedback(events: list[Event]) -> list[Feedback]:
    feedback = [event for event in events if isinstance(event, Search | Visit)]
    if len(feedback) < len(events):
        raise InvalidInput("An event's `type` must be search or visit here. For the rest, see /_rerank/users.")
    return feedback


def _as_own(events: list[Feedback], caller: Caller, journal: Journal) -> list[Feedback]:
    """A browser reports only as its own user. Search ids that it made up are kept apart from everyone else's."""
    apart = {}
    for id in filter(None, set(map(named_search, events))):
        if served := search_from_id(id):
            caller.acting_as(served.user)
        else:
            apart[id] = digest(encode_event([caller.user, id]))
    # Any other id is that of a search that the back end reports, which a visit may name but not change.
    own = {apart.get(event.id or "") for event in events if isinstance(event, Search)}
    own |= {event.id for event in journal.of_searches(apart.values()) if isinstance(event, Search)} if apart else set()
    renamed: dict[str | None, str] = {id: other for id, other in apart.items() if other in own}

    def as_own(event: Feedback) -> Feedback:
        field, id = "id" if isinstance(event, Search) else "search", named_search(event)
        return replace(event, user=caller.acting_as(event.user), **{field: renamed.get(id, id)})

    return list(map(as_own, events))
