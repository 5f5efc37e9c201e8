"""Will et al.'s knowledge engine: how well a document's metadata fits what a saved task profile wants."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from reranker.core.events import in_utc
from reranker.core.settings import FieldKind
from reranker.ranking.records import METADATA, Read, unpacked

UNKNOWN = 0.5
DAY = 86_400
DEFAULT_DATE_SPAN = 3_650.0


class Scale(msgspec.Struct, frozen=True):
    """How a field's values compare. In an ordered field, values `span` apart are a complete mismatch."""

    kind: FieldKind
    span: float = 0.0

    def position(self, value: Any) -> float | None:
        """Where a value lies in an ordered field, dates in days. None if it is not a value of the field."""
        try:
            if self.kind == "number":
                return float(value)
            if self.kind == "date":
                text = str(value)
                return in_utc(datetime.fromisoformat(text if len(text) > 4 else f"{text}-07-01")).timestamp() / DAY
            return [level.casefold() for level in self.kind].index(str(value).casefold())
        except (ValueError, TypeError, OverflowError):
            return None

    def closeness(self, wanted: Any, found: Any) -> float:
        if self.kind == "category":
            return float(str(wanted).casefold() == str(found).casefold())
        a, b = self.position(wanted), self.position(found)
        if a is None or b is None:
            return UNKNOWN
        if isinstance(self.kind, list):
            span: float = len(self.kind) - 1
        else:
            span = self.span or (DEFAULT_DATE_SPAN if self.kind == "date" else max(abs(a), abs(b)))
        return max(0.0, 1 - abs(a - b) / span) if span else 1.0


CATEGORY = Scale("category")


class Metadata(msgspec.Struct, frozen=True, array_like=True):
    """A document's values by field, with those that the SVM filled in kept apart."""

    given: dict[str, Any] = {}
    predicted: dict[str, Any] = {}


_decoder = msgspec.msgpack.Decoder(Metadata)


def stored_metadata(docs: Sequence[str], read: Read) -> list[Metadata]:
    return [unpacked(record, _decoder) or Metadata() for record in read([METADATA + doc for doc in docs])]


def matches(wanted: Mapping[str, Any], metadata: Metadata, scales: Mapping[str, Scale]) -> list[float]:
    """For each wanted value: 1 for a match, 0 for a mismatch, and 0.5 where the document lacks the field."""
    scores = []
    for field, value in wanted.items():
        found = values_of(metadata.given.get(field)) or values_of(metadata.predicted.get(field))
        scale = scales.get(field, CATEGORY)
        scores.append(max((scale.closeness(value, each) for each in found), default=UNKNOWN))
    return scores


def fit(text_score: float, wanted: Mapping[str, Any], metadata: Metadata, scales: Mapping[str, Scale]) -> float:
    """The mean of the matches and the text score, all from 0 to 1."""
    return (text_score + sum(matches(wanted, metadata, scales))) / (1 + len(wanted))


def values_of(field: Any) -> list[Any]:
    """As in Elasticsearch, any field may hold one value, several or none."""
    return [value for value in (field if isinstance(field, list) else [field]) if value not in (None, "")]
