"""Read the journal and the documents, train, and publish."""

import gc
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import joblib
import msgspec

from reranker.core.documents import Document
from reranker.core.history import History
from reranker.core.settings import Settings
from reranker.ranking.knowledge import values_of
from reranker.service.models import generations
from reranker.service.models.generations import Manifest
from reranker.service.privacy.policy import Policy, retention_cutoff
from reranker.service.stores import Stores
from reranker.training.feedback import Documents, Feedback
from reranker.training.log import Log
from reranker.training.parts import Parts, trimmed
from reranker.training.training import train

UNVISITED_DOCUMENTS = 100_000  # Read as well, so that a document that nobody has opened yet has a title and content.


def retrain(stores: Stores) -> Manifest | None:
    """The generation that was published, or None if there is no visit to learn from."""
    if cutoff := retention_cutoff(stores.settings):
        stores.journal.expire(cutoff)
    while True:
        try:
            return _train_once(stores)
        except generations.Outdated:
            continue


def _train_once(stores: Stores) -> Manifest | None:
    started, state, settings = datetime.now(UTC), stores.shared.read(), stores.settings
    policy = stores.shared.policy(state)
    with _without_collection():
        log = Log.of(learnable(Parts(trimmed(stores.journal.events())), policy), settings.index, started.timestamp())
    if not len(log.visits):
        generations.withdraw(stores, state)
        return None
    with _workers(settings):
        trained, report = train(Feedback.of(log, documents_of(stores, policy), settings), settings)
    manifest = Manifest(
        id=generations.new_id(started),
        trained_at=started,
        newest_visit=datetime.fromtimestamp(log.visits.time.max(), UTC),
        erasures=state.erasures,
        report=report,
    )
    model = {generations.MODEL: msgspec.msgpack.encode(trained.model)}
    generations.publish(stores, manifest, ChainMap(model, trained.records))  # type: ignore[arg-type]
    return manifest


def learnable(parts: Parts, policy: Policy) -> Iterator[History]:
    """The policy is applied to joined events, since a visit may owe its user and collection to its search."""
    for history in parts:
        yield History(policy.learnable(history.searches), policy.learnable(history.visits))


def documents_of(stores: Stores, policy: Policy) -> Documents:
    def documents(keys: Sequence[str]) -> Iterator[tuple[str, Document]]:
        unlearned = tuple(f"{collection}/" for collection in stores.settings.unlearned_collections)
        for key, document in stores.engine.corpus(keys, UNVISITED_DOCUMENTS):
            if not key.startswith(unlearned):
                authors = [name for name in values_of(document.get("author")) if not policy.erased(str(name))]
                yield key, document | {"author": authors}

    return documents


@contextmanager
def _without_collection() -> Iterator[None]:
    """Millions of new lists would set off the cycle collector again and again, and events hold no cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _workers(settings: Settings) -> Iterator[None]:
    if settings.dask_scheduler:
        from distributed import Client

        with Client(settings.dask_scheduler), joblib.parallel_config("dask"):
            yield
    else:
        with joblib.parallel_config(n_jobs=settings.train_jobs):
            yield
