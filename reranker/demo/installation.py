"""The demo's own installation, which takes no setting from its surroundings."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from reranker.core.events import Feedback
from reranker.core.settings import Settings
from reranker.demo.history import CANDIDATES, simulate
from reranker.demo.intranet import documents
from reranker.engines.engine import Access, TextSearch
from reranker.service.feedback.importing import import_events
from reranker.service.stores import Stores


def demo_settings(folder: Path) -> Settings:
    """Without exploration, the page shows the same order as the terminal."""
    return Settings(data_dir=folder, people_file=Path(__file__).with_name("staff.toml"), exploration=0.0)


def populate(stores: Stores) -> None:
    """Index the intranet, and import a history simulated on this engine's own results."""

    def search(query: str) -> list[tuple[str, float]]:
        hits = stores.engine.search(TextSearch(query=query, size=CANDIDATES), Access()).hits
        return [(hit["_id"], hit["_score"]) for hit in hits]

    stores.engine.index(documents())
    import_events(stores, msgspec.convert(list(simulate(search, datetime.now(UTC))), list[Feedback]))
