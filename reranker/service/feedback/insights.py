"""What recent feedback tells an operator: who wins when interleaved, and where people find nothing."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import msgspec

from reranker.core.events import Search
from reranker.core.history import History
from reranker.evaluation.interleaving import Contest, contest
from reranker.ranking.relevance import RelevanceModel
from reranker.service.stores import Stores

PERIODS = 30, 7, 1  # In days. The longest that holds no more than MOST_EVENTS is read.
MOST_EVENTS = 50_000
SEVERAL = 3  # A query of fewer people could tell what one of them typed.
USEFUL = 0.5
MOST_HELPED = 1 / 3
MOST_QUERIES = 25
GLANCE, TYPING = 2.0, 30.0  # Seconds.


class Fruitless(msgspec.Struct, frozen=True):
    query: str
    people: int
    helped: int  # How many of them found something useful.


class Insights(msgspec.Struct, frozen=True):
    days: int
    complete: bool  # False if even the shortest period held too much, so that only part of it was read.
    searches: int
    visits: int
    interleaving: Contest | None
    fruitless: list[Fruitless]


def insights(stores: Stores, relevance: RelevanceModel) -> Insights:
    for days in PERIODS:
        events = list(islice(stores.journal.events(datetime.now(UTC) - timedelta(days=days)), MOST_EVENTS + 1))
        if complete := len(events) <= MOST_EVENTS:
            break
    policy, joined = stores.shared.policy(stores.shared.read()), History.of(events)
    history = History(policy.learnable(joined.searches), policy.learnable(joined.visits))
    counts = len(history.searches), len(history.visits)
    return Insights(days, complete, *counts, contest(history, relevance), fruitless(history, relevance))


def fruitless(history: History, relevance: RelevanceModel) -> list[Fruitless]:
    """The queries that several people asked and few were helped by, those that failed the most people first."""
    askers, helped = defaultdict(set), defaultdict(set)
    for search in _finished(history):
        askers[_wording(search.query)].add(search.user)
    for visit, worth in zip(history.visits, relevance.judge(history.visits).tolist(), strict=True):
        if visit.query and worth >= USEFUL:
            helped[_wording(visit.query)].add(visit.user)
    queries = (Fruitless(query, len(people), len(people & helped[query])) for query, people in askers.items() if query)
    failing = [each for each in queries if each.people >= SEVERAL and each.helped <= MOST_HELPED * each.people]
    return sorted(failing, key=lambda each: (each.helped - each.people, each.query))[:MOST_QUERIES]


def _finished(history: History) -> Iterator[Search]:
    """Known people's searches, less the keystrokes of search as you type."""
    visited = {visit.search for visit in history.visits}
    by_person = defaultdict(list)
    for search in history.searches:
        if search.user:
            by_person[search.user].append(search)
    for searches in by_person.values():
        yield from (one for one, later in pairwise(searches) if one.id in visited or not _is_keystroke(one, later))
        yield searches[-1]


def _is_keystroke(search: Search, following: Search) -> bool:
    """Whether it was replaced before its results could be read, or soon typed on from."""
    typed_on = _wording(following.query).startswith(_wording(search.query))
    return following.timestamp - search.timestamp < (TYPING if typed_on else GLANCE)


def _wording(query: str) -> str:
    return " ".join(query.casefold().split())
