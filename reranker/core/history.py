"""From reports to what happened: merge each search's and visit's reports, and tell each visit its search.

Every rule here gives the same result whatever order the reports come in, and however often.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from reranker.core.events import VISIT_SIGNALS, Event, Listed, Search, Visit

SITTING = timedelta(minutes=30)  # A longer pause starts a new sitting.
CLOCK_SKEW = timedelta(seconds=2)  # A browser's clock may put a visit just ahead of its search.
ARRIVAL = timedelta(seconds=30)  # The longest from a click until its page has loaded.
FIRST_PAGE = 10  # What is taken to have been shown, where a search does not say.
LOOKED_AT = 20  # How far down a list counts as seen.

chronological = attrgetter("time", "id")


@dataclass
class History:
    """Each search and each visit once, oldest first."""

    searches: list[Search]
    visits: list[Visit]

    @classmethod
    def of(cls, events: Iterable[Event]) -> "History":
        searches: dict[str | None, Search] = {}
        reports = []
        for event in events:
            if isinstance(event, Visit):
                reports.append(event)
            elif isinstance(event, Search):
                known = searches.setdefault(event.id, event)
                if known is not event:
                    searches[event.id] = merge_searches(known, event)

        visits: dict[tuple[str | None, str | None], Visit] = {}
        while reports:
            visit = reports.pop()
            if search := searches.get(visit.search):
                visit = inherit(visit, search)
            twin = visits.get((visit.user, visit.id))
            visits[visit.user, visit.id] = merge_visits(twin, visit) if twin else visit

        history = cls(sorted(searches.values(), key=chronological), list(visits.values()))
        history.visits.sort(key=lambda visit: (visit.time, visit.id, visit.user or ""))
        history._join_loose_visits()
        return history

    def _join_loose_visits(self) -> None:
        """A visit that names no search joins that person's latest search to have shown the document."""
        loose = [place for place, visit in enumerate(self.visits) if visit.user and not visit.search]
        people = {self.visits[place].user for place in loose}
        searches = defaultdict(list)
        for search in self.searches:
            if search.user in people:
                searches[search.user].append(search)
        for place in loose:
            visit = self.visits[place]
            if origin := _origin(visit, searches[visit.user]):
                self.visits[place] = inherit(visit, origin)
        self._merge_arrivals({place for place in loose if self.visits[place].self_reported})

    def _merge_arrivals(self, loose: set[int]) -> None:
        """A page on another origin can't take over the click that led to it, so a browser reports that visit twice."""
        clicks: dict[tuple[str | None, ...], int] = {}
        merged = set()
        for place, visit in enumerate(self.visits if loose else ()):
            key = visit.user, visit.search, visit.doc
            if place not in loose:
                clicks[key] = place
            elif key in clicks and visit.timestamp - self.visits[clicks[key]].timestamp < ARRIVAL.seconds:
                click = clicks.pop(key)
                self.visits[click] = merge_visits(self.visits[click], visit)
                merged.add(place)
        if merged:
            self.visits = [visit for place, visit in enumerate(self.visits) if place not in merged]


def _origin(visit: Visit, searches: Sequence[Search]) -> Search | None:
    at = visit.timestamp
    timestamp = attrgetter("timestamp")
    first = bisect_right(searches, at - SITTING.seconds, key=timestamp)
    last = bisect_right(searches, at, key=timestamp)
    skewed = bisect_right(searches, at + CLOCK_SKEW.seconds, key=timestamp)
    for place in (*reversed(range(first, last)), *range(last, skewed)):
        search = searches[place]
        if visit.query in (None, search.query) and any(
            _is_visited(entry, visit, search) for entry in search.shown or search.hits
        ):
            return search
    return None


def _is_visited(entry: Listed, visit: Visit, search: Search) -> bool:
    collection, id = (search.collection, entry) if isinstance(entry, str) else entry
    return id == visit.doc and (visit.collection is None or collection in (None, visit.collection))


def inherit(visit: Visit, search: Search) -> Visit:
    """The visit with what it leaves unsaid taken from its search. Someone else's search tells it nothing."""
    if visit.user and search.user and visit.user != search.user:
        return visit
    collection = visit.collection
    if collection is None:
        collection = search.collection
        if visit.doc not in search.shown and visit.doc not in search.hits:
            pairs = (entry for entry in (*search.shown, *search.hits) if not isinstance(entry, str))
            collection = next((pair[0] for pair in pairs if pair[1] == visit.doc), collection)
    return replace(
        visit,
        search=search.id,
        user=visit.user or search.user,
        groups=visit.groups or search.groups,
        client=visit.client or search.client,
        task=visit.task or search.task,
        query=visit.query or search.query,
        collection=collection,
        synthetic=visit.synthetic or search.synthetic,
    )


def merge_visits(a: Visit, b: Visit) -> Visit:
    """The earliest time, the longest dwell, the highest counts, any flag and the latest rating."""
    fields = _each(max, a, b, *VISIT_SIGNALS, "groups", "synthetic")
    fields |= _each(min, a, b, "time", "search", "client", "task", "query", "doc", "collection", "self_reported")
    if ratings := [(report.rated_at or report.time, report.rating) for report in (a, b) if report.rating]:
        rated_at, fields["rating"] = max(ratings)
        fields["rated_at"] = None if rated_at == fields["time"] else rated_at
    return replace(a, **fields)


def merge_searches(a: Search, b: Search) -> Search:
    """The earliest time and the longest lists: a later page, or the tracker, tells more of what was shown."""
    fields = _each(min, a, b, "time", "user", "client", "task", "collection", "generation", "arm", "self_reported")
    fields |= _each(max, a, b, "query", "groups", "arm_share", "synthetic")
    for names in ("hits", "scores"), ("shown",), ("teams",):
        lists = ([getattr(report, name) for name in names] for report in (a, b))
        fields.update(zip(names, max(lists, key=lambda each: ([*map(len, each)], repr(each))), strict=True))
    return replace(a, **fields)


def _each(choose: Any, a: Event, b: Event, *names: str) -> dict[str, Any]:
    """For each field, one of the values that the two reports give."""
    values = ((name, getattr(a, name), getattr(b, name)) for name in names)
    return {name: x if y is None else y if x is None else choose(x, y) for name, x, y in values}
