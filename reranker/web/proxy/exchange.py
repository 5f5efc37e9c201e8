"""One search's exchange with the cluster, free of I/O so that the searches of a multi-search can share round trips."""

from collections.abc import Generator
from fnmatch import fnmatchcase
from typing import Any

from reranker.core.documents import Hit
from reranker.engines import two_phase_fetch
from reranker.engines.templates import Body
from reranker.service.search.paging import Turn
from reranker.web.proxy.analysis import Params, has_member
from reranker.web.proxy.habits import Habits
from reranker.web.proxy.replies import Answer, overlaid

# An exchange yields each body to send, or None for the search as it came, and is sent the answer.
Steps = Generator[Body | None, Answer, Answer]
Attempt = Generator[Body | None, Answer, Answer | None]

# Asking again in another way would not help with these, and would add to the load of a cluster in trouble.
FINAL = frozenset({401, 429, 502, 503, 504})
HEAVY_HIT_BYTES = 4_000  # Above this, a window of whole hits costs more than a second round trip.

_COSTLY = {"highlight", "script_fields"}
_FIELD_LISTS = ("fields", "docvalue_fields", "stored_fields")
_SOURCE_CHOICES = {"_source", "_source_includes", "_source_excludes", "stored_fields"}


class Exchange:
    def __init__(
        self, turn: Turn, body: Body, params: Params, size: int, source_id: str | None, habits: Habits
    ) -> None:
        """`source_id` is the field that identifies a document, where `_id` does not."""
        self._turn, self._params, self._size, self._source_id, self._habits = turn, params, size, source_id, habits
        self._hidden = source_id if source_id and _hides(source_id, body, params) else None
        self._body = self._with_id(body)

    def steps(self) -> Steps:
        if not self._turn.reason and (answer := (yield from self._reordered())):
            return answer
        span = self._turn.span
        answer = yield self._ranks(self._body, span) if self._hidden else None
        if answer.status != 200:
            return (yield None) if self._hidden and answer.status not in FINAL else answer
        page = self._turn.arrange(answer.heads(bool(self._source_id)))
        hits = overlaid(answer.hits(range(len(page))), page, self._hidden) if self._hidden else None
        return answer.served(hits, self._turn.finish())

    def _reordered(self) -> Attempt:
        """By the cheapest way that works. If none does, the turn is left settled for the engine's order."""
        habits, body, params, answer = self._habits, self._body, self._params.keys(), None
        # `q` replaces the body's query, so the search could not be narrowed to one page.
        if (
            two_phase_fetch.can_skim(body)
            and params.isdisjoint({"q", "explain"})
            and len(self._turn.span) > 2 * self._size
        ):
            needs_stored = has_member(body, {"inner_hits"}) or not params.isdisjoint({*_SOURCE_CHOICES, "filter_path"})
            if habits.id_values and not needs_stored:
                answer = yield from self._from_doc_values(habits.id_values)
            elif habits.heavy_hits or not _COSTLY.isdisjoint(body):
                window = yield self._ranks(
                    self._with_id(two_phase_fetch.skimmed(body, self._source_id)), self._turn.span
                )
                if window.status != 200:
                    return self._refused(window)
                answer = yield from self._completed(window, window.heads(bool(self._source_id)), None)
        return answer if answer or self._turn.reason else (yield from self._in_one_step())

    def _in_one_step(self) -> Attempt:
        window = yield self._ranks(self._body, self._turn.span)
        if window.status != 200:
            return self._refused(window)
        heads = window.heads(bool(self._source_id))
        self._weigh(window, heads)
        page = self._turn.arrange(heads)
        if heads and not page:
            return (yield from self._past_the_end())
        hits = overlaid(window.hits(head["place"] for head in page), page, self._hidden)
        return window.served(hits, self._turn.finish())

    def _from_doc_values(self, field: str) -> Attempt:
        window = yield self._ranks(two_phase_fetch.from_doc_values(self._body, field), self._turn.span)
        if window.status in FINAL and b"fielddata" not in bytes(window.body):  # That breaker trips because of us.
            return window
        if window.status == 200 and not window.lost_shards and (heads := window.named_heads(field)) is not None:
            return (yield from self._completed(window, heads, field))
        answer = yield from self._in_one_step()
        if answer and answer.status == 200 and not answer.lost_shards:  # So the field was at fault, not the search.
            self._habits.id_values = None
        return answer

    def _completed(self, window: Answer, heads: list[Hit], doc_values: str | None) -> Attempt:
        """None unless the page's hits can all be found again."""
        if not (page := self._turn.arrange(heads)):
            return (yield from self._past_the_end())
        # One more than is wanted, to learn whether an id is shared.
        fetched = yield two_phase_fetch.only(self._body, page, doc_values) | {"size": len(page) + 1}
        if fetched.status in FINAL:
            return fetched
        wholes = fetched.heads(bool(self._source_id)) if fetched.status == 200 else []
        places = [place for place in two_phase_fetch.places(page, wholes, doc_values) if place is not None]
        if not len(set(places)) == len(wholes) == len(page):
            return None
        self._weigh(fetched, wholes)
        return window.served(overlaid(fetched.hits(places), page, self._hidden), self._turn.finish(), fetched.took)

    def _past_the_end(self) -> Steps:
        """An empty page has no order, and the cluster's own answer has whatever errors skimming would have hidden."""
        answer = yield None
        if answer.status != 200 or answer.heads(False):  # A document has just been added.
            return answer
        return answer.served(None, self._turn.finish())

    def _refused(self, window: Answer) -> Answer | None:
        if window.status in FINAL:
            return window
        self._turn.give_up("window_refused")
        return None

    def _weigh(self, answer: Answer, heads: list[Hit]) -> None:
        if heads:
            self._habits.heavy_hits = len(answer.body) > HEAVY_HIT_BYTES * len(heads)

    def _with_id(self, body: Body) -> Body:
        return body | {"fields": [*_listed(body.get("fields")), self._hidden]} if self._hidden else body

    @staticmethod
    def _ranks(body: Body, span: range) -> Body:
        return body | {"from": span.start, "size": len(span)}


def _hides(field: str, body: Body, params: Params) -> bool:
    """Whether the search may return hits without the field."""
    if _SOURCE_CHOICES.isdisjoint([*body, *params]) and "script_fields" not in body:
        return False
    asked = [each for name in _FIELD_LISTS for source in (body, params) for each in _listed(source.get(name))]
    return not any(fnmatchcase(field, str(each.get("field") if isinstance(each, dict) else each)) for each in asked)


def _listed(value: Any) -> list[Any]:
    return value.split(",") if isinstance(value, str) else value if isinstance(value, list) else []
