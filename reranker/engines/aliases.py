"""Reading the aliases of a cluster, and of the remote clusters that it searches."""

import logging

from reranker.cluster.connection import Connection
from reranker.core.errors import RerankerError
from reranker.engines.naming import Aliases

LONGEST_WAIT = 1.0  # Seconds, since the first search to meet an index waits for this.

log = logging.getLogger(__name__)


def read_aliases(connection: Connection, with_remote: bool) -> Aliases:
    indices = connection.call("GET", "/_alias/*", timeout=LONGEST_WAIT)
    # A filtered alias shows only part of its index, so it comes last as a name for the whole.
    aliases = {
        index: [name for _, name in sorted(("filter" in alias, name) for name, alias in entry["aliases"].items())]
        for index, entry in indices.items()
    }
    return aliases | (_remote_aliases(connection) if with_remote else {})


def _remote_aliases(connection: Connection) -> dict[str, list[str]]:
    """Named as hits name their indices, `cluster:name`. A remote cluster that is down must not hide the local ones."""
    try:
        indices = connection.call("GET", "/_resolve/index/*:*", timeout=LONGEST_WAIT)["indices"]
    except RerankerError as error:
        log.info("Cannot read the aliases of remote clusters. %s", error)
        return {}
    return {
        index["name"]: [f"{index['name'].partition(':')[0]}:{alias}" for alias in sorted(index["aliases"])]
        for index in indices
        if index.get("aliases")
    }
