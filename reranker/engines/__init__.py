"""Where the documents are: the user's cluster, or an embedded index."""

from reranker.engines.engine import Engine
from reranker.settings import Settings


def open_engine(settings: Settings) -> Engine:
    """Only the engine in use is imported: the cluster's client is slow to load."""
    if settings.cluster_url:
        from reranker.engines.cluster import ClusterEngine

        return ClusterEngine(settings)
    from reranker.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(settings)
