"""Each day's outcomes, kept in a file so that a report reads only the days whose events have changed.

A file is named for its day and for how many events the day held. Hashes can be matched against guesses, so files
count as personal data: an erasure drops them all, and none outlives the retention period.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np

from reranker.core.events import Event, Search, digest
from reranker.core.files import make_private
from reranker.core.history import LOOKED_AT, History
from reranker.service.privacy.policy import retention_cutoff
from reranker.service.reports.outcomes import OUTCOME, Outcomes, outcomes_of
from reranker.service.stores import Stores

MARGIN = timedelta(hours=1)  # A day's searches may have their visits this far outside it.


class DaySummary:
    def __init__(self, stores: Stores, day: date, edition: str) -> None:
        self._stores, self._stem = stores, f"{edition}_{day}"
        self._start = datetime.combine(day, time(), UTC)
        self._end = self._start + timedelta(days=1)
        self.events = stores.journal.count(self._start - MARGIN, self._end + MARGIN)
        self._file = _folder(stores) / f"{self._stem}_{self.events}.npy"

    @property
    def backlog(self) -> int:
        """How many events `current` would have to read."""
        return 0 if self._file.exists() else self.events

    def current(self) -> Outcomes:
        if (outcomes := _load(self._file)) is None:
            outcomes = self._summarise() if self.events else np.empty(0, OUTCOME)
            with suppress(OSError):  # On a full or read-only disk, the next report reads the day again.
                self._save(outcomes)
        return outcomes

    def last_saved(self) -> tuple[Outcomes, int]:
        """However old, without reading the journal, and how many of the day's events it leaves out."""
        for file in self._files():
            if (outcomes := _load(file)) is not None:
                return outcomes, abs(self.events - int(file.stem.rpartition("_")[2]))
        return np.empty(0, OUTCOME), self.events

    def _summarise(self) -> Outcomes:
        stores, policy = self._stores, self._stores.shared.policy()
        joined = History.of(_trimmed(stores.journal.events(self._start - MARGIN, until=self._end + MARGIN)))
        outcomes = outcomes_of(History(policy.learnable(joined.searches), policy.learnable(joined.visits)))
        return outcomes[(outcomes["time"] >= self._start.timestamp()) & (outcomes["time"] < self._end.timestamp())]

    def _save(self, outcomes: Outcomes) -> None:
        if self.events:
            make_private(self._file.parent)
            draft = self._file.with_suffix(f".{secrets.token_hex(4)}")
            draft.touch(mode=0o600)
            with draft.open("wb") as stream:
                np.save(stream, outcomes)
            draft.replace(self._file)
        for file in set(self._files()) - {self._file}:
            file.unlink(missing_ok=True)

    def _files(self) -> Iterator[Path]:
        return self._file.parent.glob(f"{self._stem}_*.npy")


def summaries_of(stores: Stores, days: list[date]) -> list[DaySummary]:
    edition = _edition(stores)
    return [DaySummary(stores, day, edition) for day in days]


def drop_outdated(stores: Stores) -> None:
    """Delete the files that were made before an erasure, and those of days that have begun to expire."""
    if files := list(_folder(stores).glob("*_*_*")):
        edition, cutoff = _edition(stores), retention_cutoff(stores.settings)
        for file in files:
            made_under, day, _ = file.name.split("_", 2)
            if made_under != edition or (cutoff and day <= str(cutoff.date())):
                with suppress(OSError):
                    file.unlink()


def _folder(stores: Stores) -> Path:
    return stores.settings.data_dir / "reports"


def _edition(stores: Stores) -> str:
    """A digest of all that a summary depends on, besides its day's events."""
    state, settings = stores.shared.read(), stores.settings
    inputs = OUTCOME, state.journal, state.erasures, settings.unlearned_collections, settings.unstored_signals
    return digest(repr(inputs).encode())


def _load(file: Path) -> Outcomes | None:
    try:
        return np.asarray(np.load(file))
    except (OSError, ValueError, EOFError):
        return None


def _trimmed(events: Iterator[Event]) -> Iterator[Event]:
    """The engine's candidates would take most of the memory, and only what was shown matters here."""
    for event in events:
        if isinstance(event, Search):
            event.hits, event.scores = [] if event.shown else event.hits[:LOOKED_AT], []
        yield event
