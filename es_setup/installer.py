"""Installs and removes our templates. It never touches an index, nor a template that it did not write."""

from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from reranker.cluster import serverless
from reranker.cluster.connection import Connection, segment
from reranker.core.events import digest
from reranker.core.settings import Settings
from reranker.engines.document_index import document_index
from reranker.engines.naming import is_index_name

OWNER = "reranker"
MARK = "{{! Installed by reranker setup"  # A stored script has no place for metadata but a comment.

Action = Literal["create", "update", "delete", "unchanged", "foreign"]
_ON_REMOVAL: dict[Action, Action] = {"create": "unchanged", "update": "delete", "unchanged": "delete"}


class Change(msgspec.Struct, frozen=True):
    """What is to be done with one template. `foreign` means that the site's own has its name, and is left alone."""

    action: Action
    kind: Literal["search template", "index template"]
    name: str
    path: str
    body: dict[str, Any] | None = None  # What is sent, to create or update.

    def __str__(self) -> str:
        outcome = "not ours, so left alone" if self.action == "foreign" else self.action
        return f"{self.kind} {self.name}: {outcome}"


def search_template() -> str:
    return files("es_setup").joinpath("search.mustache").read_text("utf-8")


def plan(connection: Connection, settings: Settings, *, removing: bool = False) -> list[Change]:
    """What `install`, or else `remove`, would do with each template. Changes nothing."""
    changes = [_search_template(connection, settings)]
    if is_index_name(settings.index):
        changes.append(_index_template(connection, settings))
    for place, change in enumerate(changes):
        action = _ON_REMOVAL.get(change.action, change.action) if removing else change.action
        changes[place] = replace(change, action=action, body=change.body if action in ("create", "update") else None)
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


def _search_template(connection: Connection, settings: Settings) -> Change:
    path, source = f"/_scripts/{segment(settings.template)}", search_template()
    action: Action = "create"
    if found := connection.find(path):
        stored = found["script"]["source"]
        action = "unchanged" if stored == source else "update" if stored.startswith(MARK) else "foreign"
    script = {"script": {"lang": "mustache", "source": source}}
    return Change(action, "search template", settings.template, path, script)


def _index_template(connection: Connection, settings: Settings) -> Change:
    """For new indices that are to stand behind the default alias. Its prefix keeps it off the site's own indices."""
    name, index = f"{OWNER}-{settings.index}", document_index(settings)
    path = f"/_index_template/{segment(name)}"
    meta = {"owner": OWNER, "digest": digest(msgspec.json.encode(index))}  # The cluster rewrites what it stores.
    action: Action = "create"
    if found := connection.find(path):
        stored = found["index_templates"][0]["index_template"].get("_meta", {})
        action = "unchanged" if stored == meta else "update" if stored.get("owner") == OWNER else "foreign"
    # Overlapping patterns may not share a priority, and the longer is the more exact.
    template = {"index_patterns": [f"{name}-*"], "priority": len(name), "template": index, "_meta": meta}
    return Change(action, "index template", name, path, template)
