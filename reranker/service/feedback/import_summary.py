"""Counts an import's events as they pass, and says at the end what it understood."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from typing import Any

import numpy as np

from reranker.core.batches import batched
from reranker.core.errors import RerankerError
from reranker.core.events import Event, Search, Visit
from reranker.core.settings import Settings
from reranker.engines import open_engine
from reranker.formats import Notes
from reranker.service.feedback.coverage import ADVICE, Coverage, coverage
from reranker.service.feedback.importing import CHUNK

PROGRESS_EVERY = 100_000  # Events.


class ImportSummary:
    def __init__(self) -> None:
        self.read = 0
        self.notes = Notes()
        self._documents: set[str] = set()
        self._collections: set[str | None] = set()
        self._coverage: Coverage | None = None
        self._engine_failure = ""
        self._users: set[str | None] = set()
        self._clients: set[str | None] = set()
        self._times: list[datetime] = []  # The first and the last.
        self._undated = 0
        self._searches, self._visits = _Distinct(), _Distinct()

    def count(self, events: Iterable[Event], progress: Callable[[str], None]) -> Iterator[Event]:
        """Yield the same events. They are counted in batches, which costs less than one by one."""
        for batch in batched(events, CHUNK):
            self._add(batch)
            if self.read % PROGRESS_EVERY == 0:
                progress(f"Read {self.read:,} events...")
            yield from batch

    def _add(self, batch: list[Event]) -> None:
        self.read += len(batch)
        searches = [event for event in batch if type(event) is Search]
        visits = [event for event in batch if type(event) is Visit]
        feedback: list[Search | Visit] = [*searches, *visits]
        self._searches.add([search.id for search in searches])
        self._visits.add([visit.id and (visit.user, visit.id) for visit in visits])
        self._documents.update([visit.doc for visit in visits])
        self._collections.update([event.collection for event in feedback])
        self._users.update([event.user for event in feedback])
        self._clients.update([event.client for event in feedback if not event.user])
        times = [event.time for event in feedback if event.time]
        self._undated += len(feedback) - len(times)
        if times := times + self._times:
            self._times = [min(times), max(times)]

    def look_up_documents(self, settings: Settings) -> None:
        """Ask the engine for the visited documents. An import does not need the engine, so a failure is only noted."""
        if not self._documents:
            return
        try:
            with closing(open_engine(settings)) as engine:
                collections = {collection or settings.index for collection in self._collections}
                self._coverage = coverage(engine, self._documents, collections)
        except RerankerError as error:
            self._engine_failure = str(error)

    def figures(self) -> dict[str, Any]:
        """The summary as `import --json` prints it."""
        first, last = self._times or (None, None)
        return {
            "searches": len(self._searches),
            "visits": len(self._visits),
            "people": len(self._users - {None}),
            "anonymous_clients": len(self._clients - {None}),
            "first": first,
            "last": last,
            "undated": self._undated,
            "columns_used": {theirs: ours for theirs, ours in self.notes.columns.items() if ours},
            "columns_ignored": [theirs for theirs, ours in self.notes.columns.items() if not ours],
            "left_out": dict(self.notes.left_out),
            "documents": self._coverage,
        }

    def lines(self) -> Iterator[str]:
        """The summary in sentences."""
        figures = self.figures()
        if used := figures["columns_used"]:
            names = (theirs if theirs == ours else f"{theirs} (as {ours})" for theirs, ours in used.items())
            yield f"Columns used: {', '.join(names)}."
        if ignored := figures["columns_ignored"]:
            yield f"Columns ignored: {', '.join(ignored)}."
        clients = " Anonymous browsers or sessions: {anonymous_clients:,}." if figures["anonymous_clients"] else ""
        yield ("Searches: {searches:,}. Visits: {visits:,}. People: {people:,}." + clients).format(**figures)
        if self._times:
            yield "Dates: {first:%Y-%m-%d} to {last:%Y-%m-%d}.".format(**figures)
        if self._undated:
            yield f"Events without a time, which are dated on arrival: {self._undated:,}."
        yield from self.notes.describe_left_out()
        if self._coverage:
            yield f"{self._coverage} {ADVICE}" if self._coverage.is_poor else str(self._coverage)
        if self._engine_failure:
            yield f"The engine could not be asked for the visited documents: {self._engine_failure}"


class _Distinct:
    """Counts events, taking reports that share an id as one. It keeps only an eight-byte hash of each id."""

    def __init__(self) -> None:
        self._hashes, self._reports = array("q"), 0

    def add(self, ids: list[Any]) -> None:
        self._reports += len(ids)
        self._hashes.extend(map(hash, filter(None, ids)))

    def __len__(self) -> int:
        return self._reports - int(np.count_nonzero(np.diff(np.sort(self._hashes)) == 0))
