"""Read the journal and the documents, train, and publish."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import joblib
import msgspec

from reranker.core.documents import Document, split_key
from reranker.core.garbage import no_garbage_collection
from reranker.core.history import History
from reranker.core.settings import Settings
from reranker.ranking.knowledge import values_of
from reranker.service.models import generations
from reranker.service.models.generations import Manifest
from reranker.service.privacy.policy import Policy, retention_cutoff
from reranker.service.stores import Stores
from reranker.training.dataset import Dataset, Documents
from reranker.training.log import Log
from reranker.training.parts import Parts, trimmed
from reranker.training.training import train

UNVISITED_DOCUMENTS = 100_000  # Read as well, so that a document that nobody has opened yet has a title and content.
RESTARTS = 2  # Of a training that an erasure overtakes.
LATE_REPORTS = 1.02  # More visits than so many times a rollback's own mean that an old log has been imported since.


def retrain(stores: Stores, repair: bool = False) -> Manifest | None:
    """Train and publish. Returns the generation's manifest, or None if there is no visit to learn from.

    A `repair` replaces a generation that is damaged or knows of someone erased, and so it keeps to a rollback.
    """
    if cutoff := retention_cutoff(stores.settings):
        stores.journal.expire(cutoff)
    for _ in range(RESTARTS):
        with suppress(generations.Outdated):
            return _train_once(stores, repair, insist=False)
    # While erasures keep coming, no training would end, and those who were erased first would never be let go.
    return _train_once(stores, repair, insist=True)


def _train_once(stores: Stores, repair: bool, insist: bool) -> Manifest | None:
    started, (id, state), settings = datetime.now(UTC), generations.begin(stores), stores.settings
    stores.engine.catalogue.refresh()
    policy, rollback = stores.shared.policy(state), state.rollback if repair else None
    events = stores.journal.events(until=rollback.newest_visit + timedelta(milliseconds=1) if rollback else None)
    with no_garbage_collection():
        log = Log.of(learnable(Parts(trimmed(events)), policy), settings.index, started.timestamp())
    if not len(log.visits) or (rollback and len(log.visits) > LATE_REPORTS * rollback.visits):
        generations.withdraw(stores, state)
        return None
    with _workers(settings):
        trained, report = train(Dataset.of(log, documents_of(stores, policy), settings), settings)
    stores.engine.catalogue.settle(set(trained.model.collections))
    manifest = Manifest(
        id=id,
        trained_at=started,
        newest_visit=datetime.fromtimestamp(log.visits.time.max(), UTC),
        erasures=state.erasures,
        held_back=bool(rollback),
        report=report,
    )
    records = ChainMap({generations.MODEL: msgspec.msgpack.encode(trained.model)}, trained.records)  # type: ignore[arg-type]
    generations.publish(stores, manifest, trained.model.people, records, insist)
    return manifest


def learnable(parts: Parts, policy: Policy) -> Iterator[History]:
    """The policy is applied to joined events, since a visit may owe its user and collection to its search."""
    for history in parts:
        yield History(policy.learnable(history.searches), policy.learnable(history.visits))


def documents_of(stores: Stores, policy: Policy) -> Documents:
    def documents(keys: Sequence[str]) -> Iterator[tuple[str, Document]]:
        for key, document in stores.engine.corpus(keys, UNVISITED_DOCUMENTS):
            if not policy.is_unlearned(split_key(key)[0]):
                authors = [name for name in values_of(document.get("author")) if not policy.erased(str(name))]
                yield key, document | {"author": authors}

    return documents


@contextmanager
def _workers(settings: Settings) -> Iterator[None]:
    if settings.dask_scheduler:
        from distributed import Client

        with Client(settings.dask_scheduler), joblib.parallel_config("dask"):
            yield
    else:
        with joblib.parallel_config(n_jobs=settings.train_jobs):
            yield
