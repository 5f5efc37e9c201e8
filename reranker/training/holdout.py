"""Searches to fit and judge the blend on, each measured against evidence that knows nothing of its outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reranker.core.documents import listed_keys
from reranker.core.events import Search
from reranker.ranking.ranker import RankRequest
from reranker.training.feedback import Feedback
from reranker.training.position import examination
from reranker.training.sparse import Array, tally

ENOUGH = 80  # To fit or judge anything by. One person's repeats count once.
MOST_CASES = 4_000
SHORT_LOG = 2_000  # With fewer cases, time blocks would leave too little to learn from or to judge on.
FOLDS = 5
VISITS_REBUILT = 600_000  # Each fold builds the evidence anew, so a long log gets fewer.
LEAST_EXAMINATION = 0.1  # Dividing by less would let one stray visit decide a comparison.


@dataclass(frozen=True)
class Case:
    """A search, and what came of it."""

    ask: RankRequest
    person: int
    time: float
    weight: float
    gains: Array  # For each hit, the relevance of its visit, or 0.
    examined: Array  # For each hit, the chance that it was looked at.

    @property
    def corrected_gains(self) -> Array:
        """A visit far down the list stands for others that did not happen because people did not look there."""
        corrected: Array = self.gains / np.maximum(self.examined, LEAST_EXAMINATION)
        return corrected


def cases_of(feedback: Feedback, collection: str, window: int) -> list[Case]:
    """The latest searches in which some hit proved useful, oldest first."""
    log, visits = feedback.log, feedback.visits
    counts = tally(visits.search, visits.doc, 1, log.shown.shape)
    totals = tally(visits.search, visits.doc, feedback.relevance, log.shown.shape)
    _, first = np.unique(visits.search, return_index=True)
    cases, people = [], visits.person
    for number, search in reversed(log.whole.items()):
        row = slice(*counts.indptr[number : number + 2])
        useful = dict(
            zip([log.docs[doc] for doc in counts.indices[row]], totals.data[row] / counts.data[row], strict=True)
        )
        docs = listed_keys(search.hits[:window], search.collection or collection)
        gains = np.array([useful.get(doc, 0.0) for doc in docs])
        visit = first[number]
        if gains.any() and feedback.discount[visit] > 0.01:
            user = log.users[visits.user[visit]] if visits.user[visit] >= 0 else None
            ask = RankRequest(search.query, docs, search.scores[:window], user, search.task)
            examined = _examined(search, docs, collection, feedback.steepness)
            cases.append(Case(ask, people[visit], visits.time[visit], feedback.discount[visit], gains, examined))
        if len(cases) == 2 * MOST_CASES:
            break
    _fill_in_unshown(cases)
    return cases[::-1]


def folds(feedback: Feedback, cases: Sequence[Case]) -> Iterator[tuple[Array, list[Case]]]:
    """The visits to learn from, with the cases to try that on: later searches, or in a short log, other people's."""
    count = int(np.clip(VISITS_REBUILT // len(feedback.visits), 1, FOLDS))
    people = sorted({case.person for case in cases})
    if len(cases) < SHORT_LOG and len(people) >= FOLDS:
        for fold in range(count):
            held = set(people[fold::FOLDS])
            yield ~np.isin(feedback.visits.person, list(held)), [case for case in cases if case.person in held]
    else:
        for block in np.array_split(np.arange(len(cases) // 2, len(cases)), count):
            if len(block):
                yield feedback.visits.time < cases[block[0]].time, [cases[place] for place in block]


def visits_are_astray(feedback: Feedback, collection: str) -> bool:
    """Whether most visits miss their own search's hits, and are no likelier to be among those than among another's.

    A log whose search ids are mixed up looks like this. Popular documents would still foretell its visits.
    """
    log, visits = feedback.log, feedback.visits
    latest = visits[np.isin(visits.search, list(log.whole)[-MOST_CASES:]).nonzero()[0]]
    searches = {number: log.whole[number] for number in latest.search.tolist()}
    listed = {n: set(listed_keys([*s.hits, *s.shown], s.collection or collection)) for n, s in searches.items()}
    own, others = (
        sum(log.docs[doc] in listed[search] for doc, search in zip(latest.doc, numbers, strict=True))
        for numbers in (latest.search, np.random.default_rng(0).permutation(latest.search))
    )
    return len(latest) >= ENOUGH and own < len(latest) / 2 and own - others < 3 * (own + others) ** 0.5


def _examined(search: Search, docs: list[str], collection: str, steepness: float) -> Array:
    """NaN for a hit that was not shown. If the search does not say what was, nothing is corrected."""
    if not search.shown:
        return np.ones(len(docs))
    shown = listed_keys(search.shown, search.collection or collection)
    positions = dict(zip(reversed(shown), range(len(shown), 0, -1), strict=True))
    places = np.array([positions.get(doc, np.nan) for doc in docs])
    return np.where(np.isnan(places), np.nan, examination(places, steepness))  # NaN to the power of 0 is 1.


def _fill_in_unshown(cases: list[Case]) -> None:
    """People do reach hits that were not logged as shown, on some sites. Their visits say how often."""
    if partial := [case for case in cases if np.isnan(case.examined).any()]:
        visited = np.concatenate([case.gains > 0 for case in partial])
        examined = np.concatenate([case.examined for case in partial])
        unshown = np.isnan(examined)
        per_look = (visited[~unshown].sum() + 1) / (examined[~unshown].sum() + 1)
        for case in partial:
            np.nan_to_num(case.examined, copy=False, nan=min(1, visited[unshown].mean() / per_look))
