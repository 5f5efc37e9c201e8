"""The routes for searching and reporting."""

from flask import Blueprint, Response, request

from reranker.core.errors import Forbidden, TooFast, TooLarge
from reranker.core.events import Feedback
from reranker.core.search_id import named_search
from reranker.core.validation import decoded
from reranker.engines.engine import Access, Filter, TextSearch
from reranker.engines.fields import of_type
from reranker.service.feedback.self_reports import as_self_reported
from reranker.service.search.messages import RerankRequest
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
from reranker.web.messages import body, note_outcome, note_synthetic, parameters, raw_body, reply


def api(service: Service, gate: Gate) -> Blueprint:
    routes, settings = Blueprint("api", __name__, url_prefix="/_rerank"), service.settings
    reports, searches = Allowance(MAX_BROWSER_EVENTS), Allowance(MAX_BROWSER_SEARCHES)

    def is_synthetic(event: Feedback) -> bool:
        served = service.stores.shared.search_ids.read(named_search(event))
        return event.synthetic or bool(served and served.synthetic)

    def access(caller: Caller, filter: str | None) -> Access:
        return gate.access(request.environ, caller, None if filter is None else decoded(filter, Filter, "filter"))

    @routes.post("", provide_automatic_options=False)
    def rerank() -> Response:
        environ = request.environ
        caller = gate.admit(environ, Right.ANYONE)
        asked = decoded(raw_body(environ), RerankRequest)
        answer = service.rerank(asked, Right.HISTORY in caller.rights)
        note_outcome(environ, answer.reason, asked.synthetic)
        return reply(answer)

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
        user, options = caller.acting_as(asked.user), asked.options(Right.HISTORY in caller.rights)
        if caller.user and not searches.spend(caller.user):
            options.log = False
        groups = caller.groups if caller.user else asked.groups
        page = service.searching.search(search, user, asked.task, options, rights, groups, asked.search_id)
        note_outcome(request.environ, page.reason, asked.synthetic)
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
        reported = service.read_feedback(content)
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
