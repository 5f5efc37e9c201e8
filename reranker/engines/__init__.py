"""Search engines, where the documents are: the user's cluster, or an embedded index."""

from reranker.core.settings import Settings
from reranker.engines.collections import Values
from reranker.engines.engine import Engine


def open_engine(settings: Settings, values: Values | None = None) -> Engine:
    """Open the engine that the settings ask for, and import only that. `values` keeps the register of collections."""
    if settings.cluster_url:
        from reranker.engines.cluster import ClusterEngine

        return ClusterEngine(settings, values)
    from reranker.engines.embedded import EmbeddedEngine

    return EmbeddedEngine(settings, values)
