"""Read the journal and the documents, train, and publish."""

import gc
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import joblib
import msgspec

from reranker.documents import Document
from reranker.history import History
from reranker.learning.feedback import Documents, Feedback
from reranker.learning.log import Log
from reranker.learning.parts import Parts, trimmed
from reranker.learning.training import train
from reranker.ranking.knowledge import values_of
from reranker.service import generations
from reranker.service.generations import Manifest
from reranker.service.policy import Policy, retention_cutoff
from reranker.service.site import Site
from reranker.settings import Settings

UNVISITED_DOCUMENTS = 100_000  # Read as well, so that a document that nobody has opened yet has a title and content.


def retrain(site: Site) -> Manifest | None:
    """The generation that was published, or None if there is no visit to learn from."""
    if cutoff := retention_cutoff(site.settings):
        site.journal.expire(cutoff)
    while True:
        try:
            return _train_once(site)
        except generations.Outdated:
            continue


def _train_once(site: Site) -> Manifest | None:
    started, state, settings = datetime.now(UTC), site.state(), site.settings
    policy = site.policy(state)
    with _without_collection():
        log = Log.of(learnable(Parts(trimmed(site.journal.events())), policy), settings.index, started.timestamp())
    if not len(log.visits):
        generations.withdraw(site, state)
        return None
    with _workers(settings):
        trained, report = train(Feedback.of(log, documents_of(site, policy), settings), settings)
    manifest = Manifest(
        id=generations.new_id(started),
        trained_at=started,
        newest_visit=datetime.fromtimestamp(log.visits.time.max(), UTC),
        erasures=state.erasures,
        report=report,
    )
    model = {generations.MODEL: msgspec.msgpack.encode(trained.model)}
    generations.publish(site, manifest, ChainMap(model, trained.records))  # type: ignore[arg-type]
    return manifest


def learnable(parts: Parts, policy: Policy) -> Iterator[History]:
    """The policy is applied to joined events, since a visit may owe its user and collection to its search."""
    for history in parts:
        yield History(policy.learnable(history.searches), policy.learnable(history.visits))


def documents_of(site: Site, policy: Policy) -> Documents:
    def documents(keys: Sequence[str]) -> Iterator[tuple[str, Document]]:
        unlearned = tuple(f"{collection}/" for collection in site.settings.unlearned_collections)
        for key, document in site.engine.corpus(keys, UNVISITED_DOCUMENTS):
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
