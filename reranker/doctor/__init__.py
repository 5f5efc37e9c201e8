"""Checks an installation by making the requests that the service makes.

It creates no journal and no index, and writes nothing but a probe: a value named `doctor` in the journal and the cache.
"""

from contextlib import closing

from reranker.core.settings import Settings
from reranker.doctor import cluster, configuration, documents, stores, traffic
from reranker.doctor.findings import Findings, attempt
from reranker.engines.cluster import ClusterEngine
from reranker.engines.embedded import EmbeddedEngine


def examine(settings: Settings) -> Findings:
    """Run every check. One that rests on a check that has failed is left out, so that one cause gives one fault."""
    yield from configuration.examine(settings)
    if settings.cluster_url:
        yield from attempt("cluster", "Correct RERANKER_CLUSTER_URL, _CA or _AUTH.", _with_cluster(settings))
    elif any(settings.data_dir.glob("documents.*")):
        with closing(EmbeddedEngine(settings, stores.RegisterCopy(settings))) as engine:
            yield from attempt("documents", stores.FOLDER_FIX, documents.examine(engine, settings))
            yield from stores.examine(settings, engine)
    else:
        yield documents.EMPTY
        yield from stores.examine(settings, None)
    yield from attempt("searches", stores.FOLDER_FIX, traffic.examine(settings))


def _with_cluster(settings: Settings) -> Findings:
    with closing(ClusterEngine(settings, stores.RegisterCopy(settings))) as engine:
        yield (reached := cluster.reach(engine.connection))
        if reached.status != "fault":
            yield from cluster.examine(engine, settings)
            yield from stores.examine(settings, engine)
        elif settings.journal == "local":
            yield from stores.examine(settings, None)
