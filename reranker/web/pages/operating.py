"""What the operator's page shows, and what it can change."""

from collections import Counter, deque
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from flask import Blueprint, Response, request
from msgspec.structs import asdict, replace

from reranker.core.events import Name, Share
from reranker.core.outcomes import UNRANKED, Cause
from reranker.fuzzy import sugeno
from reranker.ranking.ranker import RankRequest
from reranker.ranking.signals import WEIGHTS
from reranker.service.models import generations
from reranker.service.reports.outcomes import MEASURES
from reranker.service.reports.report import DAYS, online_report
from reranker.service.reports.sentences import in_words
from reranker.service.rollout import describe_mode, interleaved_share, set_mode
from reranker.service.service import Service
from reranker.service.state import Mode
from reranker.web.access import Gate, Right
from reranker.web.messages import body, parameters, reply
from reranker.web.metrics import Metrics, Traffic
from reranker.web.schemas import Request

MOST_EVENTS = 20_000  # That a worker reads for a report. More would hold up its searches.
SNAPSHOT_SECONDS, SNAPSHOTS = 3_600, 24


class ReportQuery(Request):
    days: Annotated[int, msgspec.Meta(ge=1, le=366)] = DAYS


class ModeRequest(Request):
    mode: Mode
    pilot: Annotated[list[Name], msgspec.Meta(max_length=1_000)] = []  # noqa: RUF012 (msgspec copies it)
    share: Share | None = None
    interleave: Share | None = None


class RollbackRequest(Request):
    generation: Name


class OutcomeHistory:
    """Why the last day's searches kept the engine's order. Metrics only count up, so it keeps snapshots to subtract."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._snapshots: deque[tuple[datetime, dict[str, int]]] = deque(maxlen=SNAPSHOTS)

    def take_snapshot(self) -> None:
        self._snapshots.append((datetime.now(UTC), self._metrics.traffic().outcomes))

    def recent(self, traffic: Traffic) -> dict[str, Any]:
        since, earlier = self._snapshots[0] if len(self._snapshots) == SNAPSHOTS else (traffic.since, {})
        outcomes = Counter(traffic.outcomes) - Counter(earlier)
        unranked = [
            UNRANKED.get(reason, Cause(reason))._asdict() | {"searches": searches}
            for reason, searches in outcomes.most_common()
            if reason != "reranked"
        ]
        return {"since": since, "searches": outcomes.total(), "unranked": unranked}


def operating(service: Service, gate: Gate, metrics: Metrics) -> Blueprint:
    """Each part has its own route, so that the traffic can be seen while a store is down."""
    routes, stores, settings = Blueprint("operating", __name__), service.stores, service.settings
    outcomes = OutcomeHistory(metrics)
    service.jobs.every(SNAPSHOT_SECONDS, outcomes.take_snapshot)

    @routes.before_request
    def admit() -> None:
        gate.admit(request.environ, Right.OPERATE)

    @routes.get("/report")
    def results() -> Response:
        days = parameters(ReportQuery).days
        report = online_report(stores, days, MOST_EVENTS)
        if report.coverage < 1:
            service.jobs.report_days = days
        measures = {name: measure._asdict() for name, measure in MEASURES.items()}
        return reply(asdict(report) | {"words": in_words(report), "measures": measures})

    @routes.get("/mode")
    def mode() -> Response:
        state = stores.shared.read()
        shares = {"share": state.share, "interleave": interleaved_share(state, settings)}
        return reply({"mode": state.mode, "pilot": state.pilot, **shares, "words": describe_mode(state, settings)})

    @routes.post("/mode")
    def change_mode() -> Response:
        set_mode(stores, **asdict(body(ModeRequest)))
        return mode()

    @routes.get("/traffic")
    def served() -> Response:
        traffic = metrics.traffic()
        return reply(asdict(traffic) | {"recent": outcomes.recent(traffic)})

    @routes.get("/generations")
    def kept() -> Response:
        state = stores.shared.read()
        return reply(
            {
                "serving": state.generation,
                "training": state.needs_training,
                "notice": generations.rollback_notice(state),
                "generations": generations.manifests(stores),
            }
        )

    @routes.get("/rules")
    def rules() -> Response:
        """The fuzzy rules with which the serving generation turns the four weights into a score."""
        learned = service.reader.view(RankRequest("", [])).generation.ranker.model.blend.rules
        return reply({"weights": WEIGHTS, "conditions": sugeno.in_words(WEIGHTS), **asdict(learned)})

    @routes.post("/train")
    def train() -> Response:
        stores.shared.broadcast(lambda state: replace(state, requested=True))
        return kept()

    @routes.post("/rollback")
    def roll_back() -> Response:
        generations.roll_back(stores, body(RollbackRequest).generation)
        return kept()

    return routes
