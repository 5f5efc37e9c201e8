"""Reads Metarank's events as ours: a ranking is a search, an interaction is a visit, and an item is a document."""

from typing import Any

from reranker.core.events import Event, Search, Visit, digest, encode_event
from reranker.formats.columns import ALIASES, action_flags, is_non_visit
from reranker.formats.fields import build
from reranker.formats.json_records import Record
from reranker.formats.names import plain
from reranker.formats.problems import quoted
from reranker.formats.sources import Source

_REQUIRED_MEMBER = {"ranking": "items", "interaction": "item", "item": "item", "metadata": "item", "user": "user"}
_QUERY_NAMES = {*map(plain, ["query", "keywords", *ALIASES["query"]])}  # Each site names its own fields.
_CONTEXT = {"time": "timestamp", "user": "user", "client": "session"}


def is_metarank(record: Record) -> bool:
    event = record.get("event")
    return isinstance(event, str) and _REQUIRED_MEMBER.get(event) in record


def metarank_document(record: Record) -> Record | None:
    """Return an item's fields, or None for any other event. An update may have only some of the fields."""
    return _fields(record) | {"id": record["item"]} if record["event"] in ("item", "metadata") else None


def metarank_events(record: Record, source: Source) -> list[Event]:
    if record["event"] not in ("ranking", "interaction"):
        return source.leave_out("Metarank items and users (`reranker index` reads the items)")
    context = {field: source.value(field, record.get(member), member) for field, member in _CONTEXT.items()}
    fields = _fields(record)
    asked = next((name for name in fields if plain(name) in _QUERY_NAMES), None)
    query = source.value("query", fields[asked], asked) if asked else None
    source.notes.add_columns((f"fields.{name}" for name in fields), {"query": f"fields.{asked}"} if asked else {})
    id = source.value("id", record.get("id"), "id")
    if record["event"] == "ranking":
        return [build(Search, context | _lists(_objects(record, "items"), source) | {"id": id, "query": query or ""})]
    if is_non_visit(record.get("type")):
        return source.leave_out("actions that are no visit")
    doc, search = source.value("doc", record["item"], "item"), source.value("search", record.get("ranking"), "ranking")
    visit = build(Visit, context | action_flags(record.get("type")) | {"query": query, "doc": doc, "search": search})
    # A click, and the purchase after it, are reports of one visit, so they must get the same id.
    if occasion := search or id:
        visit.id = "metarank-" + digest(encode_event([ascii(occasion), doc]))
    return [visit]


def _lists(items: list[Record], source: Source) -> dict[str, Any]:
    """Return a ranking's lists. The items are in the order shown, and their `relevancy` gives the engine's order."""
    shown = source.value("shown", [item.get("id") for item in items], "items")
    written = [item["relevancy"] if "relevancy" in item else _fields(item).get("relevancy") for item in items]
    scores = source.value("scores", written, "relevancy")
    if None in scores or len(set(scores)) < 2:
        return {"shown": shown, "hits": shown}
    ranked = sorted(zip(scores, shown, strict=True), key=lambda hit: -hit[0])
    return {"shown": shown, "hits": [id for _, id in ranked], "scores": [score for score, _ in ranked]}


def _fields(record: Record) -> Record:
    return {str(field.get("name")): field.get("value") for field in _objects(record, "fields")}


def _objects(record: Record, member: str) -> list[Record]:
    objects = record.get(member) or []
    if not (isinstance(objects, list) and all(isinstance(each, dict) for each in objects)):
        raise ValueError(f"`{member}` {quoted(objects)} is not a list of objects")
    return objects
