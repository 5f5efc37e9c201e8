"""Metarank's events as ours: a ranking is a search, an interaction a visit, and an item a document."""

from collections.abc import Callable
from typing import Any

from reranker.core.events import Event, Search, Visit, digest, encode_event
from reranker.formats.actions import flags_of, is_no_visit
from reranker.formats.columns import ALIASES
from reranker.formats.fields import build, read_field
from reranker.formats.json_records import Record
from reranker.formats.names import plain
from reranker.formats.notes import Notes
from reranker.formats.problems import quoted
from reranker.formats.values import Notation

# The member that each type of event must have.
_SUBJECTS = {"ranking": "items", "interaction": "item", "item": "item", "metadata": "item", "user": "user"}
_QUERY_NAMES = {*map(plain, ["query", "keywords", *ALIASES["query"]])}  # Each site names its own fields.
_CONTEXT = {"time": "timestamp", "user": "user", "client": "session"}


def is_metarank(record: Record) -> bool:
    event = record.get("event")
    return isinstance(event, str) and event in _SUBJECTS and _SUBJECTS[event] in record


def metarank_document(record: Record) -> Record | None:
    """An item's fields. It may be an update that has only some of them."""
    return _fields(record) | {"id": record["item"]} if record["event"] in ("item", "metadata") else None


def metarank_events(record: Record, notation: Callable[[str], Notation], notes: Notes) -> list[Event]:
    def read(field: str, value: Any, member: str) -> Any:
        return read_field(field, value, notation(member), label=member)

    context = {field: read(field, record.get(member), member) for field, member in _CONTEXT.items()}
    fields = _fields(record)
    asked = next((name for name in fields if plain(name) in _QUERY_NAMES), None)
    context["query"] = read("query", fields[asked], asked) if asked else None
    if record["event"] in ("ranking", "interaction"):
        notes.add_columns((f"fields.{name}" for name in fields), {"query": f"fields.{asked}"} if asked else {})
    if record["event"] == "ranking":
        items = _objects(record, "items")
        shown = read("shown", [item.get("id") for item in items], "items")
        scores = read("scores", [item.get("relevancy", _fields(item).get("relevancy")) for item in items], "relevancy")
        lists = {"hits": shown, "shown": shown}
        if None not in scores and len(set(scores)) > 1:  # These are the engine's, so they give its order.
            ranked = sorted(zip(scores, shown, strict=True), key=lambda hit: -hit[0])
            lists |= {"hits": [id for _, id in ranked], "scores": [score for score, _ in ranked]}
        id = read("id", record.get("id"), "id")
        return [build(Search, context | lists | {"id": id, "query": context["query"] or ""})]
    if record["event"] != "interaction":
        notes.left_out["Metarank items and users (`reranker index` reads the items)"] += 1
        return []
    if is_no_visit(record.get("type")):
        notes.left_out["actions that are no visit"] += 1
        return []
    doc, search = read("doc", record["item"], "item"), read("search", record.get("ranking"), "ranking")
    visit = build(Visit, context | flags_of(record.get("type")) | {"doc": doc, "search": search})
    # A click, and the purchase after it, are reports of one visit.
    if occasion := search or read("id", record.get("id"), "id"):
        visit.id = "metarank-" + digest(encode_event([ascii(occasion), doc]))
    return [visit]


def _fields(record: Record) -> Record:
    return {str(field.get("name")): field.get("value") for field in _objects(record, "fields")}


def _objects(record: Record, member: str) -> list[Record]:
    objects = record.get(member) or []
    if not (isinstance(objects, list) and all(isinstance(each, dict) for each in objects)):
        raise ValueError(f"`{member}` {quoted(objects)} is not a list of objects")
    return objects
