"""Creating indices on Elastic's serverless projects, which keep shards, replicas and durability to themselves."""

from typing import Any

from reranker.cluster.connection import ClusterError, Connection

MANAGED_SETTINGS = ("number_of_shards", "auto_expand_replicas", "translog.durability")


def put(connection: Connection, path: str, definition: dict[str, Any]) -> None:
    """Create an index, unless another process just has, or a template.

    A serverless project is known by its refusal, since a role may not ask.
    """
    try:
        connection.call("PUT", path, definition)
    except ClusterError as error:
        if error.status == 400 and b"serverless" in error.body and _unmanaged(definition) != definition:
            put(connection, path, _unmanaged(definition))
        elif error.type != "resource_already_exists_exception":
            raise


def _unmanaged(definition: dict[str, Any]) -> dict[str, Any]:
    if "template" in definition:
        return definition | {"template": _unmanaged(definition["template"])}
    settings = {name: value for name, value in definition["settings"].items() if name not in MANAGED_SETTINGS}
    return definition | {"settings": settings}
