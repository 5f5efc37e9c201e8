"""Installs and removes our templates. It never touches an index, nor a template that it did not write."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import msgspec

from reranker.cluster import serverless
from reranker.cluster.connection import ClusterError, Connection, segment
from reranker.core.events import digest
from reranker.core.settings import Settings
from reranker.engines.document_index import document_index
from reranker.engines.naming import is_index_name

OWNER = "reranker"
MARK = "{{! Installed by reranker setup"  # A stored script has no place for metadata but a comment.

Action = Literal["create", "update", "delete", "unchanged", "foreign"]


class Change(msgspec.Struct, frozen=True):
    """`foreign` means that the name is taken by something of the site's own, which is left as it is."""

    action: Action
    kind: Literal["search template", "index template"]
    name: str
    path: str
    body: dict[str, Any] | None = None  # What is sent, to create or update.

    @property
    def needed(self) -> bool:
        return self.action in ("create", "update", "delete")

    def __str__(self) -> str:
        outcome = "not ours, so left alone" if self.action == "foreign" else self.action
        return f"{self.kind} {self.name}: {outcome}"


class _Found(NamedTuple):
    ours: bool
    current: bool


def search_template() -> str:
    return files("es_setup").joinpath("search.mustache").read_text("utf-8")


def plan(connection: Connection, settings: Settings, *, removing: bool = False) -> list[Change]:
    """What `install`, or else `remove`, would do with each template. Changes nothing."""
    changes = []
    for wanted, found in _survey(connection, settings):
        action: Action
        if found is None:
            action = "unchanged" if removing else "create"
        elif not found.ours:
            action = "foreign"
        else:
            action = "delete" if removing else "unchanged" if found.current else "update"
        body = wanted.body if action in ("create", "update") else None
        changes.append(msgspec.structs.replace(wanted, action=action, body=body))
    return changes


def install(connection: Connection, settings: Settings) -> list[Change]:
    return _apply(connection, plan(connection, settings))


def remove(connection: Connection, settings: Settings) -> list[Change]:
    return _apply(connection, plan(connection, settings, removing=True))


def _apply(connection: Connection, changes: list[Change]) -> list[Change]:
    for change in changes:
        if change.action == "delete":
            connection.call("DELETE", change.path)
        elif change.body:
            serverless.put(connection, change.path, change.body)
    return changes


def _survey(connection: Connection, settings: Settings) -> Iterator[tuple[Change, _Found | None]]:
    """Each template as it would be created, and what is under its name now."""
    source = search_template()
    path = f"/_scripts/{segment(settings.template)}"
    found = None
    if reply := _get(connection, path):
        stored = reply["script"]["source"]
        found = _Found(stored.startswith(MARK), stored == source)
    script = {"script": {"lang": "mustache", "source": source}}
    yield Change("create", "search template", settings.template, path, script), found

    if not is_index_name(settings.index):
        return
    # For indices made to stand behind the default collection's alias. The prefix keeps it off the site's own.
    name = f"{OWNER}-{settings.index}"
    index = document_index(settings)
    meta = {"owner": OWNER, "digest": digest(msgspec.json.encode(index))}  # The cluster rewrites what it stores.
    path = f"/_index_template/{segment(name)}"
    found = None
    if reply := _get(connection, path):
        stored = reply["index_templates"][0]["index_template"].get("_meta", {})
        found = _Found(stored.get("owner") == OWNER, stored == meta)
    # Overlapping patterns may not share a priority, and the longer is the more exact.
    template = {"index_patterns": [f"{name}-*"], "priority": len(name), "template": index, "_meta": meta}
    yield Change("create", "index template", name, path, template), found


def _get(connection: Connection, path: str) -> Any:
    try:
        return connection.call("GET", path)
    except ClusterError as error:
        if error.status != 404:
            raise
        return None
