"""Checks an installation by making the requests that the service makes.

It creates no journal and no index, and writes nothing but a probe: a value named `doctor` in the journal and the cache.
"""

from contextlib import closing

from reranker.core.settings import Settings
from reranker.doctor import access, cluster, documents, stores
from reranker.doctor.findings import Finding, Findings, attempt
from reranker.engines.cluster import ClusterEngine

__all__ = ["Finding", "examine"]


def examine(settings: Settings) -> Findings:
    """A check that rests on one that has failed is left out, so that one cause gives one fault."""
    yield from access.variables()
    yield from access.keys(settings)
    yield from access.files(settings)
    if settings.cluster_url:
        yield from attempt("cluster", "Correct RERANKER_CLUSTER_URL, _CA or _AUTH.", _with_cluster(settings))
    else:
        yield from attempt("documents", stores.FOLDER_FIX, documents.embedded(settings))
        yield from stores.examine(settings, None)


def _with_cluster(settings: Settings) -> Findings:
    yield from access.credentials(settings)
    with closing(ClusterEngine(settings)) as engine:
        reached = cluster.reach(engine.connection)
        yield reached
        if reached.status == "ok":
            yield from cluster.examine(engine, settings)
        if reached.status == "ok" or settings.journal == "local":
            yield from stores.examine(settings, engine.connection)
