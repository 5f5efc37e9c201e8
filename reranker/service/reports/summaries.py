"""Each day's outcomes, kept in a file so that a report reads only the days whose events have changed.

A file is named for its day and for how many events the day held. Hashes can be matched against guesses, so files
count as personal data: an erasure drops them all, and none outlives the retention period.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from reranker.core.events import Event, Search, digest
from reranker.core.files import make_private
from reranker.core.garbage import no_garbage_collection
from reranker.core.history import LOOKED_AT, History
from reranker.service.privacy.policy import retention_cutoff
from reranker.service.reports.outcomes import OUTCOME, Outcomes, outcomes_of
from reranker.service.stores import Stores

MARGIN = timedelta(hours=1)  # A day's searches may have their visits this far outside it.


def daily_outcomes(stores: Stores, days: list[date], most_events: float) -> tuple[list[Outcomes], float]:
    """Return each day's outcomes, and the share of the days' events that they cover.

    If more than `most_events` would have to be read, none is, and each day has whatever was last saved for it.
    """
    edition, folder = _edition(stores), _folder(stores)
    counts = {day: stores.journal.count(*_period(day, MARGIN)) for day in days}
    files = {day: folder / f"{edition}_{day}_{count}.npy" for day, count in counts.items()}
    may_read = sum(count for day, count in counts.items() if not files[day].exists()) <= most_events
    daily, unread = dict.fromkeys(days, np.empty(0, OUTCOME)), 0
    for day in filter(counts.get, reversed(days)):  # The newest first, for a page that is watching them arrive.
        saved, covered = list(folder.glob(f"{edition}_{day}_*.npy")), 0
        for file in [files[day]] if may_read else saved:
            with suppress(OSError, ValueError, EOFError):
                daily[day], covered = np.load(file), int(file.stem.rpartition("_")[2])
        if may_read and not covered:
            daily[day], covered = _summarise(stores, day), counts[day]
            _save(daily[day], files[day], replaced=saved)
        unread += abs(counts[day] - covered)
    drop_outdated(stores)  # Last, since someone may have been erased while the days were read.
    return list(daily.values()), max(0.0, 1 - unread / (sum(counts.values()) or 1))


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


def _period(day: date, margin: timedelta = timedelta()) -> tuple[datetime, datetime]:
    start = datetime.combine(day, time(), UTC)
    return start - margin, start + timedelta(days=1) + margin


def _summarise(stores: Stores, day: date) -> Outcomes:
    policy, (since, until) = stores.shared.policy(), _period(day, MARGIN)
    with no_garbage_collection():
        joined = History.of(_trimmed(stores.journal.events(since, until=until)))
        outcomes = outcomes_of(History(policy.learnable(joined.searches), policy.learnable(joined.visits)))
    start, end = _period(day)
    return outcomes[(outcomes["time"] >= start.timestamp()) & (outcomes["time"] < end.timestamp())]


def _save(outcomes: Outcomes, file: Path, replaced: list[Path]) -> None:
    with suppress(OSError):  # On a full or read-only disk, the next report reads the day again.
        make_private(file.parent)
        with NamedTemporaryFile(dir=file.parent, prefix=file.name, delete=False) as draft:
            np.save(draft, outcomes)
        Path(draft.name).replace(file)
        for older in set(replaced) - {file}:
            older.unlink()


def _trimmed(events: Iterator[Event]) -> Iterator[Event]:
    """The engine's candidates would take most of the memory, and only what was shown matters here."""
    for event in events:
        if isinstance(event, Search):
            event.hits, event.scores = [] if event.shown else event.hits[:LOOKED_AT], []
        yield event
