"""Personalised reranking and expert finding in front of Elasticsearch or OpenSearch.

`Reranker` works inside your own process, and `create_app` gives the service as a Flask application.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reranker.core.errors import InvalidInput, RerankerError, Unavailable
    from reranker.core.settings import Settings
    from reranker.service.library import Reranker
    from reranker.web.app import create_app

__all__ = ["InvalidInput", "Reranker", "RerankerError", "Settings", "Unavailable", "create_app"]
__version__ = "0.2.0"

_HOMES = {"Reranker": "service.library", "Settings": "core.settings", "create_app": "web.app"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `reranker --help` need not load numba."""
    if name not in __all__:
        raise AttributeError(f"module 'reranker' has no attribute {name!r}")
    return getattr(import_module(f"reranker.{_HOMES.get(name, 'core.errors')}"), name)
