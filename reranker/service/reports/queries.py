"""The queries that gained and lost most under our order, and those that fail people under any."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.events import Search
from reranker.service.reports.outcomes import Outcomes, hashed, wording
from reranker.storage.journal import Journal

SEVERAL = 3  # A query of fewer people could tell what one of them typed.
MOST_HELPED = 1 / 3
MOST_FAILED, MOST_CHANGED = 25, 10
BY_QUERY = np.dtype([("query", "u8"), ("time", "f8"), ("people", "i8"), ("helped", "i8"), ("mrr", "f8")])


class FailedQuery(msgspec.Struct, frozen=True):
    query: str
    people: int
    helped: int  # How many of them found something useful.


class ChangedQuery(msgspec.Struct, frozen=True):
    """With its mean reciprocal rank in each arm, in which each person counts once."""

    query: str
    people: int
    reranked: float
    control: float


def failed_queries(outcomes: Outcomes, journal: Journal) -> list[FailedQuery]:
    """Those that few of their askers were helped by. The one that failed the most people comes first."""
    asked = _by_query(outcomes)
    rows = np.argsort(asked.helped - asked.people, kind="stable")
    worst = rows[(asked.helped <= MOST_HELPED * asked.people)[rows]][:MOST_FAILED]
    return [
        FailedQuery(text, int(asked.people[row]), int(asked.helped[row])) for row, text in _named(asked, worst, journal)
    ]


def changed_queries(
    reranked: Outcomes, control: Outcomes, journal: Journal
) -> tuple[list[ChangedQuery], list[ChangedQuery]]:
    """Those that gained and those that lost, ordered by the change times the number of people."""
    ours, theirs = _by_query(reranked), _by_query(control)
    _, in_ours, in_theirs = np.intersect1d(ours.query, theirs.query, assume_unique=True, return_indices=True)
    ours, theirs = ours[in_ours], theirs[in_theirs]
    people = ours.people + theirs.people

    def largest(change: NDArray[np.float64]) -> list[ChangedQuery]:
        rows = np.argsort(-change * people, kind="stable")[:MOST_CHANGED]
        return [
            ChangedQuery(text, int(people[row]), float(ours.mrr[row]), float(theirs.mrr[row]))
            for row, text in _named(ours, rows[change[rows] >= 0.005], journal)
        ]

    return largest(ours.mrr - theirs.mrr), largest(theirs.mrr - ours.mrr)


def _by_query(outcomes: Outcomes) -> Any:
    """A record array of the queries that several people asked, each with the time of one search for it."""
    counted = np.flatnonzero(outcomes["signed_in"] & (outcomes["query"] != 0) & ~outcomes["superseded"])
    queries, people = outcomes["query"][counted], outcomes["person"][counted]
    # First each person's mean for each query. Hashes are as good as random, so this sum is unique to the pair.
    pairs, pair = np.unique(queries + 3 * people, return_inverse=True)
    own_mrr = np.bincount(pair, outcomes["reciprocal_rank"][counted]) / np.bincount(pair)
    example = np.empty(len(pairs), np.intp)
    example[pair] = counted
    distinct, query, askers = np.unique(outcomes["query"][example], return_inverse=True, return_counts=True)
    times = np.empty(len(distinct))
    times[query] = outcomes["time"][example]
    helped = np.bincount(query[own_mrr > 0], minlength=len(distinct))
    columns = [distinct, times, askers, helped, np.bincount(query, own_mrr) / askers]
    return np.rec.fromarrays(columns, dtype=BY_QUERY)[askers >= SEVERAL]


def _named(asked: Any, rows: NDArray[np.intp], journal: Journal) -> Iterator[tuple[int, str]]:
    """Outcomes hold no text, so each query's is read from the journal, at the time of a search for it."""
    for row in rows.tolist():
        since, until = (datetime.fromtimestamp(asked.time[row] + slack, UTC) for slack in (-0.001, 0.001))
        texts = (wording(event.query) for event in journal.events(since, Search, until) if isinstance(event, Search))
        if text := next((text for text in texts if hashed(text) == asked.query[row]), None):
            yield row, text
