"""The operator's data, and rollback."""

from contextlib import suppress

from flask import Blueprint, Response, request

from reranker.core.errors import Unavailable
from reranker.core.events import Name
from reranker.ranking.ranker import RankRequest
from reranker.ranking.relevance import RelevanceModel
from reranker.service.feedback.insights import insights
from reranker.service.models import generations
from reranker.service.service import Service
from reranker.web.access import Gate, Right
from reranker.web.messages import body, reply
from reranker.web.metrics import Metrics
from reranker.web.schemas import Request


class RollbackRequest(Request):
    generation: Name


def operating(service: Service, gate: Gate, metrics: Metrics) -> Blueprint:
    """Each part has its own route, so that the traffic can be seen while a store is down."""
    routes, stores = Blueprint("operating", __name__), service.stores

    @routes.before_request
    def admit() -> None:
        gate.admit(request.environ, Right.OPERATE)

    @routes.get("/traffic")
    def served() -> Response:
        return reply(metrics.traffic())

    @routes.get("/generations")
    def kept() -> Response:
        state = stores.shared.read()
        return reply({"serving": state.generation, "mode": state.mode, "generations": generations.manifests(stores)})

    @routes.post("/rollback")
    def roll_back() -> Response:
        return reply({"serving": generations.roll_back(stores, body(RollbackRequest).generation).generation})

    @routes.get("/insights")
    def recent() -> Response:
        relevance = RelevanceModel()
        with suppress(Unavailable):
            relevance = service.reader.view(RankRequest("", [])).generation.ranker.model.relevance
        return reply(insights(stores, relevance))

    return routes
