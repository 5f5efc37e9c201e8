"""The demo's own installation, which takes no setting from its surroundings.

Its history has two parts. For two months Larkfield ran in shadow, and then trained a first generation. For the last
four weeks half of its people were really ranked by that generation, which gives the report two arms to compare.
"""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from reranker.core.documents import listed_keys
from reranker.core.errors import InvalidInput
from reranker.core.events import Consent, Feedback
from reranker.core.files import make_private
from reranker.core.settings import Settings
from reranker.demo.history import CANDIDATES, DAYS, SHOWN, Event, simulate
from reranker.demo.intranet import documents, people
from reranker.engines.engine import Access, TextSearch
from reranker.ranking.ranker import RankRequest
from reranker.service.feedback.importing import import_events
from reranker.service.models.training import retrain
from reranker.service.rollout import set_mode
from reranker.service.search.reranking import Options
from reranker.service.service import Service

SPLIT_DAYS, SHARE = 27, 0.5
MARK, READY = "demo.txt", "This folder holds the data of `reranker demo`. Delete it to start afresh.\n"


def install(folder: Path) -> Settings:
    """Fill a folder with the demo's data, unless an earlier run has."""
    settings = Settings(data_dir=folder, people_file=Path(__file__).with_name("staff.toml"))
    mark = folder / MARK
    if not mark.exists() and any(folder.glob("*")):
        raise InvalidInput(f"{folder} holds other data. Give the demo a new folder with --data-dir.")
    if not (mark.exists() and mark.read_text()):
        if mark.exists():  # An earlier run was stopped halfway.
            shutil.rmtree(folder)
        try:
            make_private(folder)
            mark.touch()
        except OSError as error:
            raise InvalidInput(
                f"Cannot write to {folder}: {error.strerror}. Choose another with --data-dir."
            ) from error
        with closing(Service(settings).start()) as service:
            _populate(service)
        mark.write_text(READY)
    return settings


def _populate(service: Service) -> None:
    stores, now = service.stores, datetime.now(UTC)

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

    def live(days_ago: range) -> None:
        import_events(stores, msgspec.convert(list(simulate(engine, now, days_ago, serve)), list[Feedback]))
        retrain(stores)

    stores.engine.index(documents())
    import_events(stores, [Consent(user=person["id"], volunteer=True) for person in people()])
    set_mode(stores, "shadow")
    live(range(DAYS, SPLIT_DAYS, -1))
    set_mode(stores, "on", share=SHARE)
    live(range(SPLIT_DAYS, 0, -1))
    set_mode(stores, "on")
