"""Creating indices on Elastic's serverless projects, which keep shards, replicas and durability to themselves."""

from typing import Any

from reranker.cluster.connection import ClusterError, Connection

MANAGED_SETTINGS = ("number_of_shards", "auto_expand_replicas", "translog.durability")


def put(connection: Connection, path: str, definition: dict[str, Any]) -> None:
    """Create an index or a template. A serverless project is known by its refusal, since a role may not ask."""
    try:
        connection.call("PUT", path, definition)
    except ClusterError as error:
        if error.status != 400 or b"serverless" not in error.body:
            raise
        connection.call("PUT", path, _unmanaged(definition))


def _unmanaged(definition: dict[str, Any]) -> dict[str, Any]:
    if "template" in definition:
        return definition | {"template": _unmanaged(definition["template"])}
    settings = {name: value for name, value in definition["settings"].items() if name not in MANAGED_SETTINGS}
    return definition | {"settings": settings}
