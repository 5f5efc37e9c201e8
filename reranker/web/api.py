"""The routes for searching and reporting."""

from flask import Blueprint, Response, request

from reranker.core.errors import Forbidden, InvalidInput, TooFast, TooLarge
from reranker.core.events import Event, Feedback, Search, Visit
from reranker.core.search_id import named_search
from reranker.engines.engine import Access, Filter, TextSearch
from reranker.engines.fields import of_type
from reranker.formats import parse_events
from reranker.ranking.ranker import RankRequest
from reranker.service.feedback.self_reports import as_self_reported
from reranker.service.search.reranking import Options
from reranker.service.service import Service
from reranker.web import schemas
from reranker.web.access import Caller, Gate, Right
from reranker.web.limits import (
    EVENT_BYTES,
    MAX_BODY,
    MAX_BROWSER_BODY,
    MAX_BROWSER_EVENTS,
    MAX_BROWSER_SEARCHES,
    MAX_EVENTS,
    Allowance,
    check_depth,
)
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
    reports, searches = Allowance(MAX_BROWSER_EVENTS), Allowance(MAX_BROWSER_SEARCHES)

    def is_synthetic(event: Feedback) -> bool:
        served = service.stores.shared.search_ids.read(named_search(event))
        return event.synthetic or bool(served and served.synthetic)

    id_fields = settings.fields("id")

    def access(caller: Caller, filter: str | None) -> Access:
        return gate.access(request.environ, caller, None if filter is None else decoded(filter, Filter, "filter"))

    @routes.post("", provide_automatic_options=False)
    def rerank() -> Response:
        environ = request.environ
        caller = gate.admit(environ, Right.ANYONE)
        asked = decoded(raw_body(environ), schemas.RerankRequest)
        scores = [hit.score for hit in converted(asked.hits, _HITS, "`hits`")]
        keys = service.stores.engine.keys(asked.hits)
        ranked = RankRequest(asked.query, keys, scores, asked.user, asked.task, groups=asked.groups)
        options = options_of(environ, asked, Right.HISTORY in caller.rights)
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
            filters=of_type(settings, asked.type),
            index=asked.index,
            template=asked.template,
            params=asked.params,
        )
        rights = gate.access(request.environ, caller, asked.filter)
        user, options = caller.acting_as(asked.user), options_of(request.environ, asked, Right.HISTORY in caller.rights)
        if caller.user and not searches.spend(caller.user):
            options.log = False
        groups = caller.groups if caller.user else asked.groups
        page = service.searching.search(search, user, asked.task, options, rights, groups, asked.search_id)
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
        doc, user = service.stores.naming().key(asked.collection, asked.doc), caller.acting_as(asked.user)
        hits = service.related.documents(doc, user, asked.profile, asked.size, access(caller, asked.filter))
        return reply(schemas.Related(hits))

    @routes.post("/events")
    @routes.post("/ubi_events")  # UBI's JavaScript client adds these two paths to its base URL.
    @routes.post("/ubi_queries")
    def events() -> Response:
        caller = gate.admit(request.environ, Right.OWN)
        content = raw_body(request.environ, _body_limit(caller))
        reported = _feedback(parse_events(content, id_fields))
        if len(reported) > (most := MAX_BROWSER_EVENTS if caller.user else MAX_EVENTS):
            raise TooLarge(f"A request may hold {most:,} events. Send the rest in another.")
        if caller.user:
            if not reports.spend(caller.user, max(len(reported), len(content) // EVENT_BYTES)):
                limit = f"{MAX_BROWSER_EVENTS:,} events, or {MAX_BROWSER_EVENTS * EVENT_BYTES:,} bytes"
                raise TooFast(f"A browser may report {limit}, a minute.", reports.seconds_left)
            reported = as_self_reported(service.stores, reported, caller.user, caller.groups)
        if reported and all(map(is_synthetic, reported)):
            note_synthetic(request.environ)
        return reply(schemas.Recorded(len(reported), service.recorder.record(reported)))

    @routes.post("/tokens")
    def tokens() -> Response:
        gate.admit(request.environ, Right.WRITE)
        asked = body(schemas.TokenRequest)
        return reply(
            schemas.TokenReply(
                gate.token(str(asked.user), asked.filter, asked.groups), settings.token_seconds, str(asked.user)
            )
        )

    return routes


def _body_limit(caller: Caller) -> int:
    return MAX_BROWSER_BODY if caller.user else MAX_BODY


def _check_target(caller: Caller, *choices: object) -> None:
    if caller.user and any(choices):
        raise Forbidden("A browser searches the default index with the default template.")


def _feedback(events: list[Event]) -> list[Feedback]:
    feedback = [event for event in events if isinstance(event, Search | Visit)]
    if len(feedback) < len(events):
        raise InvalidInput("An event's `type` must be search or visit here. For the rest, see /_rerank/users.")
    return feedback
