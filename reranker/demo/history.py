"""Larkfield's history, which is simulated, and played through the real service.

For two months Larkfield ran in shadow, and then trained a first generation. For the last four weeks half of its people
were really ranked by that generation, which gives the report two arms to compare.
"""

from datetime import UTC, datetime

import msgspec

from reranker.core.documents import listed_keys
from reranker.core.events import Consent, Feedback
from reranker.demo.intranet import DOCUMENTS, PEOPLE
from reranker.demo.simulation import CANDIDATES, DAYS, SHOWN, Event, Simulation
from reranker.engines.engine import Access, TextSearch
from reranker.ranking.ranker import RankRequest
from reranker.service.feedback.importing import import_events
from reranker.service.rollout import set_mode
from reranker.service.search.reranking import Options
from reranker.service.service import Service

SPLIT_DAYS, SHARE = 27, 0.5


def run_in_shadow(service: Service) -> None:
    service.stores.engine.index(DOCUMENTS)
    import_events(service.stores, [Consent(user=user, volunteer=True) for user in PEOPLE])
    set_mode(service.stores, "shadow")
    _live(service, range(DAYS, SPLIT_DAYS, -1))


def run_experiment(service: Service) -> None:
    set_mode(service.stores, "on", share=SHARE)
    _live(service, range(SPLIT_DAYS, 0, -1))
    set_mode(service.stores, "on")


def _live(service: Service, days_ago: range) -> None:
    stores = service.stores

    def engine(query: str) -> list[tuple[str, float]]:
        hits = stores.engine.search(TextSearch(query=query, size=CANDIDATES), Access()).hits
        return [(hit["_id"], hit["_score"]) for hit in hits]

    def serve(search: Event) -> Event:
        user, hits, state = search["user"], search["hits"], stores.shared.read()
        docs, time = listed_keys(hits, stores.settings.index), search["time"].timestamp()
        request = RankRequest(search["query"], docs, search["scores"], user, search.get("task"), time, search["groups"])
        order = service.reranking.rank(request, Options(experts=0)).order
        arm = "reranked" if state.mode_for(user) == "on" else "control"
        return {"shown": [hits[hit] for hit in order[:SHOWN]], "arm": arm, "arm_share": state.share_for(user)}

    events = Simulation(engine, serve, seed=days_ago.start).events(datetime.now(UTC), days_ago)
    import_events(stores, msgspec.convert(list(events), list[Feedback]))
