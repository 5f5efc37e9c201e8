"""Checks an installation by making the requests that the service makes.

It creates no journal and no index, and writes nothing but a probe: a value named `doctor` in the journal and the cache.
"""

from contextlib import closing

from reranker.cluster.connection import Connection
from reranker.core.settings import Settings
from reranker.doctor import access, cluster, documents, stores, traffic
from reranker.doctor.findings import Finding, Findings, attempt
from reranker.engines.cluster import ClusterEngine
from reranker.engines.embedded import EmbeddedEngine

__all__ = ["Finding", "examine"]


def examine(settings: Settings) -> Findings:
    """A check that rests on one that has failed is left out, so that one cause gives one fault."""
    yield from access.variables()
    yield from access.keys(settings)
    yield from access.files(settings)
    if settings.cluster_url:
        yield from attempt("cluster", "Correct RERANKER_CLUSTER_URL, _CA or _AUTH.", _with_cluster(settings))
    else:
        yield from _embedded(settings)
    yield from attempt("searches", stores.FOLDER_FIX, traffic.examine(settings))


def _embedded(settings: Settings) -> Findings:
    if not any(settings.data_dir.glob("documents.*")):
        yield documents.EMPTY
        yield from stores.examine(settings, None, None)
        return
    with closing(EmbeddedEngine(settings, stores.RegisterCopy(settings, None))) as engine:
        yield from attempt("documents", stores.FOLDER_FIX, documents.examine(engine, settings))
        yield from stores.examine(settings, None, engine)


def _with_cluster(settings: Settings) -> Findings:
    yield from access.credentials(settings)
    with closing(Connection(settings)) as connection:
        yield (reached := cluster.reach(connection))
        if reached.status != "fault":
            with closing(ClusterEngine(settings, stores.RegisterCopy(settings, connection))) as engine:
                yield from cluster.examine(engine, settings)
                yield from stores.examine(settings, connection, engine)
        elif settings.journal == "local":
            yield from stores.examine(settings, connection, None)
