"""Checks of the journal, the model that it holds, and the cache."""

import secrets
from collections import deque
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryFile

from reranker.cluster.connection import Connection
from reranker.core.errors import RerankerError
from reranker.core.events import Consent, Visit
from reranker.core.settings import Settings
from reranker.doctor import feedback, redis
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
FOREIGN_FIX = (
    "If that is another host of this installation, set RERANKER_JOURNAL=cluster on both. If not, set "
    "RERANKER_REDIS_PREFIX. If the other journal is gone for good, delete the keys under the prefix."
)
TRAIN_FIX = "Run `reranker train`, and keep it running: `reranker train --every 1h`."
NO_VOLUNTEERS = (
    "Nobody has volunteered, so only authors are named. People volunteer on the search page. "
    "To name readers without asking them, set RERANKER_EXPERTS=everyone."
)


class RegisterCopy:
    """The register of collections, held in memory, so that a run with mistaken settings settles nothing."""

    def __init__(self, settings: Settings, connection: Connection | None) -> None:
        self._register = None
        with suppress(RerankerError):  # The check of the journal reports it.
            if _journal_exists(settings, connection):
                with closing(open_journal(settings)) as journal:
                    self._register = journal.get(REGISTER)

    def get(self, name: str) -> bytes | None:
        return self._register

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        self._register = new
        return True


def examine(settings: Settings, connection: Connection | None, engine: Engine | None) -> Findings:
    yield from attempt("folder", FOLDER_FIX, _folder(settings))
    [journal] = attempt(
        "journal", FOLDER_FIX if settings.journal == "local" else INDEX_FIX, _journal(settings, connection)
    )
    yield journal
    if settings.redis_url:
        yield from attempt("cache", redis.FIX, _redis(settings, journal))
    elif settings.journal == "cluster":
        detail = "The cache is this host's own, so a visit reported to another host counts here only after training."
        yield Finding("cache", "warning", detail, "With several hosts, set RERANKER_REDIS_URL on all of them.")
    else:
        yield Finding("cache", "ok", "Embedded, in the data folder.")
    if journal.status == "ok":
        yield from attempt("model", "Run `reranker train`.", _model(settings))
    if journal.status == "ok" and engine:
        yield from feedback.examine(settings, engine)


def _folder(settings: Settings) -> Findings:
    folder = settings.data_dir.absolute()
    TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
    yield Finding("folder", "ok", f"{folder} can be written to.")


def _journal(settings: Settings, connection: Connection | None) -> Findings:
    place = "the cluster" if settings.journal == "cluster" else "the data folder"
    if not _journal_exists(settings, connection):
        fix = "`reranker serve` creates it. If it has run already, give this command the same settings."
        yield Finding("journal", "warning", f"There is no journal in {place} yet.", fix)
        return
    with closing(open_journal(settings)) as journal:
        journal.swap(PROBE, journal.get(PROBE), secrets.token_bytes(8))
        journal.choices()
    yield Finding("journal", "ok", f"In {place}. It can be read and written.")


def _journal_exists(settings: Settings, connection: Connection | None) -> bool:
    if not (connection and settings.journal == "cluster"):
        return any(settings.data_dir.glob("journal.*"))
    return find(connection, settings.journal_indices) is not None


def _redis(settings: Settings, journal: Finding) -> Findings:
    owner = redis.probe(settings)
    if journal.status == "ok":
        with closing(open_journal(settings)) as opened:
            foreign = owner not in (None, opened.identity)
    else:  # With no journal yet, any owner is another. With a faulty one, there is no telling.
        foreign = owner is not None and journal.status == "warning"
    if foreign:
        detail = f"Redis holds another journal's installation under the prefix {settings.redis_prefix!r}."
        yield Finding("cache", "fault", detail, FOREIGN_FIX)
    else:
        yield Finding("cache", "ok", "Redis can be read and written.")
    yield from redis.memory(settings)


def _model(settings: Settings) -> Findings:
    with closing(Stores(settings)) as stores:
        state = stores.shared.read()
        manifest = generations.manifest_of(stores, state.generation) if state.generation else None
        if manifest:
            deque(stores.journal.load_generation(manifest.id), maxlen=0)  # Reading a chunk checks it.
        newer = stores.journal.events(manifest.trained_at if manifest else None)
        policy = stores.shared.policy(state)
        volunteers = any(
            policy.volunteered(choice.user) for choice in stores.journal.choices() if isinstance(choice, Consent)
        )
        unlearned = any(isinstance(event, Visit) and not event.synthetic for event in newer)
    if settings.experts == "volunteers" and not volunteers:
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
