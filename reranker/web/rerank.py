"""POST /_rerank, the route that is called most and does least."""

from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Request, Response

from reranker.ranking.ranker import Ask
from reranker.service.service import Service
from reranker.web import schemas
from reranker.web.access import Gate, Right
from reranker.web.messages import JSON, converted, decoded, encoded, note_outcome, options_of, raw_body

PATH = "/_rerank"


def rerank(service: Service, gate: Gate, request: Request) -> bytes:
    gate.admit(request.environ, Right.ANYONE)
    asked = decoded(raw_body(request=request), schemas.RerankRequest)
    scores = [hit.score for hit in converted(asked.hits, list[schemas.HitFields], "`hits`")]
    ask = Ask(asked.query, service.site.engine.keys(asked.hits), scores, asked.user, asked.task)
    options = options_of(asked, request)
    outcome = service.reranking.rank(ask, options)
    note_outcome(outcome.reason, request)
    return encoded(
        schemas.RerankReply(
            search_id=service.reranking.log(ask, options, outcome),
            reranked=not outcome.reason,
            reason=outcome.reason,
            task=outcome.task,
            hits=outcome.apply(asked.hits),
            experts=outcome.experts,
        )
    )


def with_rerank(app: Flask, service: Service, gate: Gate, failure: Callable[[Exception], Response]) -> WSGIApplication:
    """The app, with this route answered ahead of it: Flask's contexts and routing would be a sixth of its time."""
    rule, others = app.url_rule_class(PATH, methods=["POST"], endpoint="rerank"), app.wsgi_app
    app.url_map.add(rule)  # So that Flask refuses other methods.

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != PATH or environ["REQUEST_METHOD"] != "POST":
            return others(environ, start_response)
        request = Request(environ)
        request.url_rule = rule
        try:
            content = rerank(service, gate, request)
        except Exception as error:
            return failure(error)(environ, start_response)
        start_response("200 OK", [("Content-Type", JSON), ("Content-Length", str(len(content)))])
        return [content]

    return application
