"""The cluster's reply to one search. Only what ranking needs is decoded; the rest goes on byte for byte."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypedDict, cast

import msgspec
from msgspec import Raw

from reranker.core.documents import Hit
from reranker.ranking.hits import additions
from reranker.service.search.paging import Verdict


class _Head(TypedDict, total=False):
    _index: str
    _id: str
    _score: float | None
    _routing: str


class _HeadWithFields(_Head, total=False):
    _source: Any
    fields: Any


class _Shards(msgspec.Struct):
    failed: int = 0


_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_heads = msgspec.json.Decoder(list[_Head]).decode
_heads_with_fields = msgspec.json.Decoder(list[_HeadWithFields]).decode
encode = msgspec.json.Encoder().encode


class Answer:
    def __init__(self, status: int, body: bytes | Raw) -> None:
        self.status, self.body = status, body

    def heads(self, with_fields: bool) -> list[Hit]:
        """Enough of each hit to tell its key and score, and its `place` in this answer."""
        heads = cast(list[Hit], (_heads_with_fields if with_fields else _heads)(self._hits.get("hits", b"[]")))
        for place, head in enumerate(heads):
            head["place"] = place
        return heads

    def named_heads(self, field: str) -> list[Hit] | None:
        """The heads of hits that came with a doc value in place of their `_id`. None if any has no such value."""
        heads = self.heads(with_fields=True)
        try:
            for head in heads:
                head["_id"] = head.get("_id") or head["fields"][field][0]
        except KeyError:
            return None
        return heads

    def hits(self, places: Iterable[int]) -> list[Hit]:
        items = _items(self._hits.get("hits", b"[]"))
        return [_members(items[place]) for place in places]

    @property
    def lost_shards(self) -> bool:
        return msgspec.json.decode(self._members.get("_shards", b"{}"), type=_Shards).failed > 0

    @property
    def took(self) -> int:
        return msgspec.json.decode(self._members.get("took", b"0"), type=int)

    def served(self, hits: Sequence[Hit] | None, verdict: Verdict, took: int = 0) -> "Answer":
        """With our member, and with other hits if they are given. `took` is the time of further searches."""
        members: dict[str, Any] = {**self._members, "reranker": verdict}
        if hits:
            members["hits"] = {**self._hits, "hits": hits}
        if took and "took" in members:
            members["took"] = self.took + took
        return Answer(self.status, encode(members))

    @cached_property
    def _members(self) -> dict[str, Raw]:
        return _members(self.body)

    @cached_property
    def _hits(self) -> dict[str, Raw]:
        return _members(self._members.get("hits", b"{}"))


def overlaid(hits: Sequence[Hit], heads: Sequence[Hit], hidden_field: str | None) -> list[Hit]:
    """Whole hits with the scores that their heads were given, less a field that only we asked for."""
    for hit in hits if hidden_field else ():
        fields = _members(hit.get("fields", b"{}"))
        fields.pop(hidden_field or "", None)
        hit["fields"] = fields
        if not fields:
            del hit["fields"]
    return [hit | additions(head) for hit, head in zip(hits, heads, strict=True)]
