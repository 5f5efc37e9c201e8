"""Read the journal and the documents, train, and publish."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from itertools import chain

import joblib
import msgspec
from threadpoolctl import threadpool_limits

from reranker import __version__
from reranker.core.documents import Document, split_key
from reranker.core.errors import Unavailable
from reranker.core.garbage import no_garbage_collection
from reranker.core.history import History
from reranker.ranking.knowledge import values_of
from reranker.service.models import generations
from reranker.service.models.generations import Manifest
from reranker.service.privacy.policy import Policy, retention_cutoff
from reranker.service.stores import Stores
from reranker.storage.scratch import Scratch
from reranker.training.dataset import Dataset, Documents
from reranker.training.jobs import Jobs
from reranker.training.log import Log
from reranker.training.parts import Part, parts_of
from reranker.training.training import learn

UNVISITED_DOCUMENTS = 100_000  # Read as well, so that a document that nobody has opened yet has a title and content.
RESTARTS = 2  # Of a training that an erasure overtakes.
LATE_REPORTS = 1.02  # More visits than so many times a rollback's own mean that an old log has been imported since.
LONG_LOG = 200_000  # Fewer events are not worth starting processes for, unless `train_jobs` asks.


def retrain(stores: Stores, repair: bool = False) -> Manifest | None:
    """Train and publish. Returns the generation's manifest, or None if there is no visit to learn from.

    A `repair` replaces a generation that is damaged or knows of someone erased, and so it keeps to a rollback.
    """
    if cutoff := retention_cutoff(stores.settings):
        stores.journal.expire(cutoff)
    for _ in range(RESTARTS):
        with suppress(generations.Outdated), jobs_of(stores) as jobs:
            return _train_once(stores, jobs, repair, insist=False)
    # While erasures keep coming, no training would end, and those who were erased first would never be let go.
    with jobs_of(stores) as jobs:
        return _train_once(stores, jobs, repair, insist=True)


def _train_once(stores: Stores, jobs: Jobs, repair: bool, insist: bool) -> Manifest | None:
    started, (id, state), settings = datetime.now(UTC), generations.begin(stores), stores.settings
    stores.engine.catalogue.refresh()
    policy, rollback = stores.shared.policy(state), state.rollback if repair else None
    until = rollback.newest_visit + timedelta(milliseconds=1) if rollback else None
    log = Log.of(learnable(stores, policy, jobs, until), settings.index, started.timestamp(), jobs)
    if not len(log.visits) or (rollback and len(log.visits) > LATE_REPORTS * rollback.visits):
        generations.withdraw(stores, state)
        return None
    model, report, records = learn(Dataset.of(log, documents_of(stores, policy), settings, jobs), settings)
    stores.engine.catalogue.settle(set(model.collections))
    manifest = Manifest(
        id=id,
        trained_at=started,
        newest_visit=datetime.fromtimestamp(log.visits.time.max(), UTC),
        erasures=state.erasures,
        held_back=bool(rollback),
        report=report,
    )
    records = chain([(generations.MODEL, msgspec.msgpack.encode(model))], records)
    generations.publish(stores, manifest, model.people, records, insist)
    return manifest


def learnable(stores: Stores, policy: Policy, jobs: Jobs, until: datetime | None = None) -> Iterator[Part]:
    """The journal in parts. Each is a function that gives, in any process, what may be learned from it."""
    portable = policy.portable()
    starting = [jobs.start(_import_libraries) for _ in range(jobs.count)]  # While this process reads the journal.
    with no_garbage_collection():
        parts = parts_of(stores.journal.reports(until), stores.journal.decode, jobs)
    for wait in starting:
        wait()
    return (partial(_learnable, part, portable) for part in parts)


def _import_libraries() -> None:
    import_module("sklearn.cluster")


def _learnable(part: Part, portable: Callable[[], Policy]) -> History:
    """The policy is applied to joined events, since a visit may owe its user and collection to its search."""
    history, policy = part(), portable()
    return History(policy.learnable(history.searches), policy.learnable(history.visits))


def documents_of(stores: Stores, policy: Policy) -> Documents:
    def documents(keys: Sequence[str]) -> Iterator[tuple[str, Document]]:
        for key, document in stores.engine.corpus(keys, UNVISITED_DOCUMENTS):
            if not policy.is_unlearned(split_key(key)[0]):
                authors = [name for name in values_of(document.get("author")) if not policy.erased(str(name))]
                yield key, document | {"author": authors}

    return documents


@contextmanager
def jobs_of(stores: Stores) -> Iterator[Jobs]:
    """The workers that the settings ask for, and a scratch file."""
    settings = stores.settings
    with closing(Scratch(settings.data_dir)) as scratch, threadpool_limits(1):
        try:
            if settings.dask_scheduler:
                with _dask_workers(settings.dask_scheduler) as count:
                    yield Jobs(count, "dask", scratch.keep)
            else:
                yield Jobs(settings.train_jobs or _usual_jobs(stores), "loky", scratch.keep)
        except (BrokenExecutor, multiprocessing.TimeoutError) as error:
            raise Unavailable("A training task was lost with its process, perhaps for lack of memory.") from error


def _usual_jobs(stores: Stores) -> int:
    """Training runs beside serving, so it takes at most half the cores, and not much more memory than one job."""
    ever = datetime.fromtimestamp(0, UTC), datetime.now(UTC)
    return 2 if joblib.cpu_count() >= 4 and stores.journal.count(*ever) >= LONG_LOG else 1


@contextmanager
def _dask_workers(address: str) -> Iterator[int]:
    """Connect joblib to a Dask cluster, and give the number of its threads."""
    import dask.config
    from distributed import Client

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        try:
            client = stack.enter_context(Client(address))
            client.wait_for_workers(1, timeout=30)
            releases = set(client.run(lambda: import_module("reranker").__version__).values())
        except (OSError, ImportError) as error:
            raise Unavailable(f"Cannot train on the Dask cluster at {address}: {error}") from error
        if releases != {__version__}:
            raise Unavailable(f"Every Dask worker must have reranker {__version__}, not {', '.join(releases)}.")
        yield sum(client.nthreads().values())
