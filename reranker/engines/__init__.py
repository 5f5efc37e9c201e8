"""Where the documents are: the user's cluster, or an embedded index."""

from reranker.core.settings import Settings
from reranker.engines.collections import Values
from reranker.engines.engine import Engine


def open_engine(settings: Settings, values: Values | None = None) -> Engine:
    """Only the engine in use is imported: the cluster's client is slow to load. `values` keeps the register."""
    if settings.cluster_url:
        from reranker.engines.cluster import ClusterEngine

        return ClusterEngine(settings, values)
    from reranker.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(settings, values)
