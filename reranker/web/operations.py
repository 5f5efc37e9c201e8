"""The routes for whoever runs the service: liveness, readiness, metrics and the API's description."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace

from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from reranker.core.errors import RerankerError, Unavailable
from reranker.core.settings import Settings
from reranker.service.models import generations
from reranker.service.shared_state import STATE
from reranker.service.stores import Stores
from reranker.web import openapi, schemas
from reranker.web.access import Gate, Right
from reranker.web.messages import reply
from reranker.web.metrics import Metrics

PROBE_SECONDS = 2.0


def operations(stores: Stores, gate: Gate, metrics: Metrics) -> Blueprint:
    routes, cluster_answers = Blueprint("operations", __name__, url_prefix="/_rerank"), _cluster_probe(stores.settings)

    @routes.get("/health")
    def health() -> Response:
        return reply(schemas.Status("ok"))

    @routes.get("/ready")
    def ready() -> Response:
        """Searches are answered without the cache, the journal or a generation, so only the cluster counts."""
        if not cluster_answers():
            raise Unavailable("The cluster does not answer.")
        return reply(schemas.Status("ok"))

    @routes.get("/metrics")
    def scrape() -> Response:
        gate.admit(request.environ, Right.OPERATE)
        families = [*metrics.families(), *_gauges(stores, cluster_answers())]
        text = generate_latest(SimpleNamespace(collect=lambda: families))
        return Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @routes.get("/openapi.json")
    def describe() -> Response:
        return reply(openapi.document())

    return routes


def _cluster_probe(settings: Settings) -> Callable[[], bool]:
    """Any answer will do, a refusal included. Anyone may ask, so the cluster is troubled at most once a second."""
    if not settings.cluster_url:
        return lambda: True
    from reranker.cluster.connection import Connection

    connection = Connection(settings)

    @lru_cache(maxsize=1)
    def answers(second: int) -> bool:
        return _succeeds(lambda: connection.send("HEAD", "/", timeout=PROBE_SECONDS))

    return lambda: answers(int(time.monotonic()))


def _gauges(stores: Stores, cluster_answers: bool) -> Iterator[Metric]:
    up = GaugeMetricFamily("reranker_store_up", "Whether a store answers.", labels=["store"])
    up.add_metric(["engine"], cluster_answers)
    up.add_metric(["journal"], _succeeds(stores.shared.read))
    up.add_metric(["cache"], _succeeds(lambda: stores.cache.read([STATE])))
    yield up
    with suppress(RerankerError):
        state = stores.shared.read()
        yield GaugeMetricFamily(
            "reranker_training_due", "Whether workers have asked for training.", state.needs_training
        )
        if state.generation:
            trained = generations.manifest_of(stores, state.generation).trained_at.timestamp()
            yield GaugeMetricFamily("reranker_trained_timestamp_seconds", "Of the serving generation.", trained)


def _succeeds(call: Callable[[], object]) -> bool:
    with suppress(RerankerError):
        call()
        return True
    return False
