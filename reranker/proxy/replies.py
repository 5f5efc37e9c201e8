"""The cluster's reply to one search. Only what ranking needs is decoded; the rest goes on byte for byte."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypedDict, cast
from zlib import crc32

import msgspec
from msgspec import Raw

from reranker.core.documents import Hit
from reranker.service.search.paging import Verdict


class _Head(TypedDict, total=False):
    _index: str
    _id: str
    _score: float | None
    _routing: str
    _rank: int
    sort: Raw


class _HeadWithFields(_Head, total=False):
    _source: Any
    fields: Any


decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
encode = msgspec.json.Encoder().encode
_items = msgspec.json.Decoder(list[Raw]).decode
_heads = msgspec.json.Decoder(list[_Head]).decode
_heads_with_fields = msgspec.json.Decoder(list[_HeadWithFields]).decode
_sort_values = msgspec.json.Decoder(list[float | str | bool | None]).decode


class Answer:
    def __init__(self, status: int, body: bytes | Raw) -> None:
        self.status, self.body = status, body

    def heads(self, with_fields: bool) -> list[Hit]:
        """Enough of each hit to tell its key, its score and its cursor, and its `place` in this answer."""
        heads = cast(list[Hit], (_heads_with_fields if with_fields else _heads)(self._hits.get("hits", b"[]")))
        for place, head in enumerate(heads):
            head["place"] = place
        return heads

    def hits(self, places: Iterable[int]) -> list[Hit]:
        items = _items(self._hits.get("hits", b"[]"))
        return [decode_members(items[place]) for place in places]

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
        return decode_members(self.body)

    @cached_property
    def _hits(self) -> dict[str, Raw]:
        return decode_members(self._members.get("hits", b"{}"))


def cursor_of(sort_values: bytes | Raw) -> str:
    """A short name for a hit's `sort` or a search's `search_after`. Numbers are doubles, as JavaScript makes them."""
    try:
        return f"{crc32(encode(_sort_values(sort_values))):x}"
    except msgspec.ValidationError:
        return "unknown"
