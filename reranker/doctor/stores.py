"""Checks of the data folder, the journal and the model that it holds."""

import secrets
from collections import deque
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from tempfile import TemporaryFile

from msgspec.structs import replace

from reranker.cluster.connection import Connection
from reranker.core.errors import RerankerError
from reranker.core.events import Consent, Visit
from reranker.core.settings import Settings
from reranker.doctor import cache, documents
from reranker.doctor.findings import PROBE, Finding, Findings, attempt
from reranker.engines.collections import REGISTER
from reranker.engines.engine import Engine
from reranker.service.models import generations
from reranker.service.stores import Stores
from reranker.storage import open_journal
from reranker.storage.cluster_index import find

STALE = timedelta(days=7)
FOLDER_FIX = "Run this as the service's user, and give that user RERANKER_DATA_DIR, on a disk with room."
INDEX_FIX = "See that the journal's index is open, has its shards and is not read-only, as it becomes on a full disk."
TRAIN_FIX = "Run `reranker train`, and keep it running: `reranker train --every 1h`."
NO_VOLUNTEERS = (
    "Nobody has volunteered, so only authors are named. People volunteer on the search page. "
    "To name readers without asking them, set RERANKER_EXPERTS=everyone."
)


class RegisterCopy:
    """The register of collections, changed only in memory, so that a run with mistaken settings settles nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _register(self) -> bytes | None:
        with suppress(RerankerError):  # The check of the journal reports it.
            if _journal_exists(self._settings):
                with closing(open_journal(self._settings)) as journal:
                    return journal.get(REGISTER)
        return None

    def get(self, name: str) -> bytes | None:
        return self._register

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        self._register = new
        return True


def examine(settings: Settings, engine: Engine | None) -> Findings:
    yield from attempt("folder", FOLDER_FIX, _folder(settings))
    [journal] = attempt("journal", FOLDER_FIX if settings.journal == "local" else INDEX_FIX, _journal(settings))
    yield journal
    if journal.status != "ok":
        yield from cache.examine(settings, None if journal.status == "fault" else "")
        return
    # Without Redis, since the rest reads only the journal, and must go on even if Redis's address is not valid.
    with closing(Stores(replace(settings, redis_url=None))) as stores:
        yield from cache.examine(settings, stores.journal.identity)
        yield from attempt("model", "Run `reranker train`.", _model(stores))
        if engine:
            yield from documents.evidence(stores, engine)


def _folder(settings: Settings) -> Findings:
    folder = settings.data_dir.absolute()
    TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
    yield Finding("folder", "ok", f"{folder} can be written to.")


def _journal(settings: Settings) -> Findings:
    place = "the cluster" if settings.journal == "cluster" else "the data folder"
    if not _journal_exists(settings):
        fix = "`reranker serve` creates it. If it has run already, give this command the same settings."
        yield Finding("journal", "warning", f"There is no journal in {place} yet.", fix)
        return
    with closing(open_journal(settings)) as journal:
        journal.swap(PROBE, journal.get(PROBE), secrets.token_bytes(8))
        journal.choices()
    yield Finding("journal", "ok", f"In {place}. It can be read and written.")


def _journal_exists(settings: Settings) -> bool:
    if settings.journal == "local":
        return any(settings.data_dir.glob("journal.*"))
    with closing(Connection(settings)) as connection:
        return find(connection, settings.journal_indices) is not None


def _model(stores: Stores) -> Findings:
    state = stores.shared.read()
    manifest = generations.manifest_of(stores, state.generation) if state.generation else None
    if manifest:
        deque(stores.journal.load_generation(manifest.id), maxlen=0)  # Reading a chunk checks it.
    newer = stores.journal.events(manifest.trained_at if manifest else None, Visit)
    unlearned = any(isinstance(visit, Visit) and not visit.synthetic for visit in newer)
    people = (choice.user for choice in stores.journal.choices() if isinstance(choice, Consent))
    if stores.settings.experts == "volunteers" and not any(map(stores.shared.policy(state).volunteered, people)):
        yield Finding("experts", "ok", NO_VOLUNTEERS)
    if notice := generations.rollback_notice(state):
        yield Finding("model", "warning", notice, "Run `reranker train` once the cause is put right.")
    if state.needs_purge:
        yield Finding("model", "warning", "The generation still holds what an erased person did.", TRAIN_FIX)
    if manifest:
        age = datetime.now(UTC) - manifest.trained_at
        detail = f"Generation {manifest.id} is {age / timedelta(days=1):.1f} days old."
        if age > STALE and unlearned:
            yield Finding("model", "fault", f"{detail} The visits since then count only for their owners.", TRAIN_FIX)
        else:
            yield Finding("model", "ok", f"{detail} The mode is {state.mode}.")
    elif unlearned:
        yield Finding("model", "warning", "There are visits, but nothing has been trained.", TRAIN_FIX)
    else:
        yield Finding("model", "ok", f"There are no visits to train on yet. The mode is {state.mode}.")
