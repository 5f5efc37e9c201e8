"""POST /_rerank, the route that is called most and does least."""

from wsgiref.types import WSGIEnvironment

from reranker.ranking.ranker import RankRequest
from reranker.service.service import Service
from reranker.web import schemas
from reranker.web.access import Gate, Right
from reranker.web.messages import JSON, converted, decoded, encoded, note_outcome, options_of, raw_body
from reranker.web.shortcut import Answered

_HITS = list[schemas.HitFields]


def rerank(service: Service, gate: Gate, environ: WSGIEnvironment) -> Answered:
    gate.admit(environ, Right.ANYONE)
    asked = decoded(raw_body(environ), schemas.RerankRequest)
    scores = [hit.score for hit in converted(asked.hits, _HITS, "`hits`")]
    ask = RankRequest(asked.query, service.stores.engine.keys(asked.hits), scores, asked.user, asked.task)
    options = options_of(environ, asked)
    outcome = service.reranking.rank(ask, options)
    note_outcome(environ, outcome.reason)
    reply = schemas.RerankReply(
        search_id=service.reranking.log(ask, options, outcome),
        reranked=not outcome.reason,
        reason=outcome.reason,
        task=outcome.task,
        hits=outcome.apply(asked.hits),
        experts=outcome.experts,
    )
    content = encoded(reply)
    return Answered(200, [("Content-Type", JSON), ("Content-Length", str(len(content)))], [content])
