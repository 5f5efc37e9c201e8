"""Checks that the engine has the documents that people visited. If it does not, their visits teach nothing."""

import random
from collections.abc import Collection
from contextlib import closing
from itertools import islice

import msgspec

from reranker.core.documents import document_key, split_key
from reranker.core.events import Search, Visit
from reranker.engines.engine import Engine
from reranker.storage.journal import Journal

SAMPLE = 1_000  # Documents.
JOURNAL_SAMPLE = 5_000  # Events.
ADVICE = "A visit's `doc` must be a document's id. If the log names them by another field, set RERANKER_ID_FIELD."


class Coverage(msgspec.Struct, frozen=True):
    checked: int  # All the visited documents, or a sample of them.
    found: int
    missing_example: str | None
    engine_example: str | None  # None if the engine has no documents.

    @property
    def is_poor(self) -> bool:
        """Whether most are missing, which suggests that the log and the engine name documents differently."""
        return self.engine_example is not None and self.found < self.checked / 2

    def __str__(self) -> str:
        if self.engine_example is None:
            return "The engine has no documents yet, so none of the visited ones was found."
        share = f"{self.found:,}" if self.found else "none"
        text = f"The engine has {share} of the {self.checked:,} visited documents that were checked"
        text += f" ({self.found / self.checked:.0%})." if self.found else "."
        if self.is_poor:
            text += f" Visits name ids such as {self.missing_example!r}, but its ids look like {self.engine_example!r}."
        return text


def coverage(engine: Engine, ids: Collection[str], collections: Collection[str | None]) -> Coverage:
    """Look up a sample of the ids. Each may be in any of the collections, since a visit need not name its own."""
    sample = random.Random(0).sample(sorted(ids), min(len(ids), SAMPLE))
    lasting = sorted(set(map(engine.catalogue.naming().resolve, collections)))
    keys = [document_key(collection, id) for collection in lasting for id in sample]
    theirs = [split_key(key)[1] for key, _ in engine.corpus(keys, 1)]
    missing = sorted({*sample} - {*theirs})
    return Coverage(len(sample), len(sample) - len(missing), min(missing, default=None), min(theirs, default=None))


def journal_coverage(journal: Journal, engine: Engine) -> Coverage | None:
    """Look up the documents of a sample of the journal's visits. Returns None if it has none."""
    ids, collections = set(), {None}
    for kind in Search, Visit:
        with closing(journal.events(kind=kind)) as events:  # type: ignore[type-var]
            for event in islice(events, JOURNAL_SAMPLE):
                collections.add(getattr(event, "collection", None))
                if isinstance(event, Visit) and not event.synthetic:
                    ids.add(event.doc)
    return coverage(engine, ids, collections) if ids else None
