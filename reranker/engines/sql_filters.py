"""Translates filters in the query DSL to SQL, for the embedded engine. What it can't translate is refused.

Values match exactly, as in keyword fields. A range compares numbers, or ISO 8601 dates.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from reranker.core.errors import InvalidInput
from reranker.core.events import in_utc

SUPPORTED = "term, terms, ids, exists, range, match_all, match_none and bool"
MAX_DEPTH = 12
MAX_CLAUSES = 500
DAY = 86_400_000
OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}

Scalar = str | int | float | bool
FieldRow = tuple[str, str | None, float | None]  # A field's name, and its value as a keyword and as a number.


class Bool(msgspec.Struct, forbid_unknown_fields=True):
    must: dict[str, Any] | list[Any] = []
    filter: dict[str, Any] | list[Any] = []
    should: dict[str, Any] | list[Any] = []
    must_not: dict[str, Any] | list[Any] = []
    minimum_should_match: int = 0
    boost: float = 1.0


class Condition:
    """`sql` holds for the rows of `documents` that pass all the filters, given `parameters`."""

    def __init__(self, filters: list[Any], text_fields: Sequence[str]) -> None:
        self.parameters: list[object] = []
        self._text_fields = text_fields
        self._clauses = 0
        try:
            self.sql = " AND ".join(self._each(filters, 0)) or "1"
        except msgspec.ValidationError as error:
            raise InvalidInput(f"The embedded engine cannot apply this filter: {error}") from error

    def _each(self, queries: Any, depth: int) -> list[str]:
        return [self._query(query, depth) for query in (queries if isinstance(queries, list) else [queries])]

    def _query(self, query: Any, depth: int) -> str:
        self._clauses += 1
        if depth > MAX_DEPTH or self._clauses > MAX_CLAUSES:
            raise InvalidInput(f"A filter may have {MAX_CLAUSES} clauses, nested {MAX_DEPTH} deep.")
        match _only(query):
            case "match_all", options if options == {}:
                return "1"
            case "match_none", options if options == {}:
                return "0"
            case "bool", options:
                return self._bool(msgspec.convert(options, Bool, strict=False), depth + 1)
            case "ids", {"values": values} as options if len(options) == 1:
                return self._terms("_id", values)
            case "terms", options:
                return self._terms(*_only(options))
            case "term", options:
                field, value = _only(options)
                is_long_form = isinstance(value, dict) and [*value] == ["value"]
                return self._terms(field, [value["value"] if is_long_form else value])
            case "exists", {"field": str(field)} as options if len(options) == 1 and "*" not in field:
                return self._having(field, "1")
            case "range", options:
                return self._range(*_only(options))
        raise InvalidInput(f"The embedded engine filters by plain {SUPPORTED}, not by {query!r:.200}.")

    def _bool(self, query: Bool, depth: int) -> str:
        if query.minimum_should_match < 0:
            raise InvalidInput("The embedded engine takes no negative `minimum_should_match`.")
        required = self._each(query.must, depth) + self._each(query.filter, depth)
        excluded = [f"NOT {clause}" for clause in self._each(query.must_not, depth)]
        optional = self._each(query.should, depth)
        needed = max(query.minimum_should_match, 1 if optional and not required else 0)
        return f"({' AND '.join([*required, *excluded, ' + '.join(optional or ['0']) + f' >= {needed}'])})"

    def _terms(self, field: str, values: Any) -> str:
        self._refuse_text(field)
        texts = [_keyword(value) for value in msgspec.convert(values, list[Scalar])]
        return self._having(field, "keyword IN (SELECT value FROM json_each(?))", msgspec.json.encode(texts).decode())

    def _range(self, field: str, options: Any) -> str:
        self._refuse_text(field)
        tests, limits = ["number IS NOT NULL"], []
        for name, bound in msgspec.convert(options, dict[str, str | float]).items():
            if name not in OPERATORS or (limit := _number(bound)) is None:
                raise InvalidInput(f"A range takes gt, gte, lt and lte, with numbers or ISO dates: not {name} {bound}.")
            whole_day = isinstance(bound, str) and len(bound) == 10 and bound[4] == "-"
            tests.append(f"number {OPERATORS[name]} ?")
            limits.append(limit + DAY - 1 if whole_day and name in ("gt", "lte") else limit)
        return self._having(field, " AND ".join(tests), *limits)

    def _having(self, field: str, test: str, *parameters: object) -> str:
        self.parameters += [field.removesuffix(".keyword"), *parameters]
        return f"(EXISTS (SELECT 1 FROM fields WHERE document = documents.row AND name = ? AND {test}))"

    def _refuse_text(self, field: str) -> None:
        if field.removesuffix(".keyword") in self._text_fields:
            raise InvalidInput(f"The embedded engine cannot filter by the text of `{field}`.")


def field_rows(value: Any, text_fields: Sequence[str], name: str = "") -> Iterator[FieldRow]:
    """Flatten a source into rows of the `fields` table. Objects and text fields are listed only as existing."""
    if isinstance(value, list):
        for item in value:
            yield from field_rows(item, text_fields, name)
    elif isinstance(value, dict):
        prefix = f"{name}." if name else ""
        rows = [row for key, item in value.items() for row in field_rows(item, text_fields, prefix + key)]
        yield from [*rows, (name, None, None)] if rows and name else rows
    elif name in text_fields and value is not None:
        yield name, None, None
    elif value is not None:
        yield name, _keyword(value), _number(value)


def _only(query: Any) -> tuple[str, Any]:
    if not isinstance(query, dict) or len(query) != 1:
        raise InvalidInput(f"Expected an object with one member in a filter, not {query!r:.200}.")
    return next(iter(query.items()))


def _keyword(value: Scalar) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number(value: Scalar) -> float | None:
    """A date counts as its milliseconds since 1970."""
    try:
        return number if math.isfinite(number := float(value)) else None
    except (ValueError, OverflowError):
        try:
            return in_utc(datetime.fromisoformat(str(value))).timestamp() * 1000
        except (ValueError, OverflowError):
            return None
