"""What came of each search, as a row of numbers, and the measures taken over such rows.

People and queries appear only as hashes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import zip_longest
from math import inf, nan
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from reranker.core.events import Arm, Search, Visit
from reranker.core.history import SITTING, History
from reranker.ranking.relevance import RelevanceModel

USEFUL = 0.5  # The least relevance of a useful visit: a rating of 6, or about 20 seconds of reading.
GLANCE, TYPING, REWORDING = 2.0, 30.0, 120.0  # Seconds from one search to the same person's next.
ARMS: tuple[Arm | None, ...] = (None, *get_args(Arm))

OUTCOME = np.dtype(
    [
        ("time", "f8"),
        ("person", "u8"),  # A user, or failing that a client. 0 if the search has neither.
        ("signed_in", "?"),
        ("query", "u8"),  # 0 if there is no text.
        ("arm", "u1"),  # An index into ARMS.
        ("share", "f4"),  # The search's `arm_share`, or 0.
        ("clicked", "?"),
        ("reciprocal_rank", "f4"),  # Of the first useful visit, or 0.
        ("seconds", "f4"),  # Until that visit, or NaN.
        ("reformulated", "?"),
        ("abandoned", "?"),
        ("zero_results", "?"),
        ("superseded", "?"),  # Replaced or typed on from so soon that it can't be said to have failed.
        ("won", "f4"),  # When interleaved: 1 if our picks helped more, 0 if the engine's did, 0.5 for a tie, or NaN.
    ]
)
Outcomes = NDArray[np.void]  # Select rows with `compress`, which is several times quicker here than a mask.
Judged = Sequence[tuple[Visit, float]]  # A search's visits in order of time, each with its relevance.
Unit = Literal["share", "score", "seconds"]
Figures = dict[str, float | None]  # "searches", "people" and each of MEASURES, which is None if nothing was measured.


class Measure(NamedTuple):
    """The mean of one column of the outcomes."""

    label: str
    column: str
    unit: Unit
    higher_is_better: bool


MEASURES = {
    "mrr": Measure("Mean reciprocal rank", "reciprocal_rank", "score", True),
    "click_rate": Measure("Click rate", "clicked", "share", True),
    "abandonment": Measure("Abandonment", "abandoned", "share", False),
    "reformulation": Measure("Reformulation", "reformulated", "share", False),
    "zero_results": Measure("Zero results", "zero_results", "share", False),
    "seconds_to_useful": Measure("Time to a useful visit", "seconds", "seconds", False),
}
DECIDING = "mrr"  # One measure gives the verdict. Taking the best of six would find a winner by luck far too often.


def outcomes_of(history: History) -> Outcomes:
    """One row for each search, less the keystrokes of search as you type.

    Visits are judged by the prior relevance model, so that the yardstick does not move when a generation is trained.
    """
    visits = defaultdict(list)
    for visit, relevance in zip(history.visits, RelevanceModel().judge(history.visits).tolist(), strict=True):
        visits[visit.search].append((visit, relevance))
    rows = []
    for search, following in _each_with_next(history.searches):
        own = [pair for pair in visits.get(search.id, ()) if not search.user or pair[0].user == search.user]
        if own or not _is_keystroke(search, following):
            rows.append(_outcome(search, own, following))
    return np.array(rows, OUTCOME)


def figures_of(outcomes: Outcomes) -> Figures:
    steps = np.diff(np.sort(outcomes["person"]), prepend=np.uint64(0))  # One up to each person. 0 is nobody.
    figures: Figures = {"searches": len(outcomes), "people": int(np.count_nonzero(steps))}
    for name, measure in MEASURES.items():
        values = outcomes[measure.column].astype(float)
        known = values[~np.isnan(values)]
        figures[name] = float(known.mean()) if len(known) else None
    return figures


def in_arm(outcomes: Outcomes, arm: Arm) -> NDArray[np.bool_]:
    return np.asarray(outcomes["arm"] == ARMS.index(arm))


def wording(query: str) -> str:
    return " ".join(query.casefold().split())


def hashed(text: str | None) -> int:
    return int.from_bytes(blake2b(text.casefold().encode(), digest_size=8).digest()) if text else 0


def _each_with_next(searches: Sequence[Search]) -> Iterator[tuple[Search, Search | None]]:
    by_person = defaultdict(list)
    for search in searches:
        by_person[search.user or search.client or search.id].append(search)
    for own in by_person.values():
        yield from zip_longest(own, own[1:])


def _is_keystroke(search: Search, following: Search | None) -> bool:
    """Whether letters were added to it or taken off before its results could be read."""
    if not following or following.timestamp - search.timestamp >= GLANCE:
        return False
    shorter, longer = sorted((search.query, following.query))
    return shorter != longer and longer.startswith(shorter)


def _outcome(search: Search, visits: Judged, following: Search | None) -> tuple[object, ...]:
    words, next_words = wording(search.query), wording(following.query) if following else ""
    pause = following.timestamp - search.timestamp if following else inf
    useful = next((visit for visit, relevance in visits if relevance >= USEFUL), None)
    reformulated = not useful and pause < REWORDING and next_words != words
    return (
        search.timestamp,
        hashed(search.user or search.client),
        bool(search.user),
        hashed(words),
        ARMS.index(search.arm),
        search.arm_share or 0,
        bool(visits),
        1 / (_position(search, useful) + 1) if useful else 0,
        min(max(0, useful.timestamp - search.timestamp), SITTING.seconds) if useful else nan,
        reformulated,
        not (visits or reformulated),
        not (search.hits or search.shown),
        not visits and pause < (TYPING if next_words.startswith(words) else GLANCE),
        _winner(search, visits) if search.teams and visits else nan,
    )


def _position(search: Search, visit: Visit) -> int:
    """Where the document was shown, from 0. One that is not known to have been shown comes just after the rest."""
    shown, names = search.shown or search.hits, (visit.doc, (visit.collection, visit.doc))
    return next((position for position, entry in enumerate(shown) if entry in names), len(shown))


def _winner(search: Search, visits: Judged) -> float:
    """Each visited hit gives its relevance to the team that picked it."""
    credits = {_position(search, visit): relevance for visit, relevance in visits}
    margin = sum(
        credit if search.teams[position] == "reranker" else -credit
        for position, credit in credits.items()
        if position < min(len(search.shown), len(search.teams))
    )
    return 0.5 if abs(margin) < 1e-9 else float(margin > 0)
