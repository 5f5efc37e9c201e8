"""Searches to fit and judge the blend on, each measured against evidence that knows nothing of its outcome."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from reranker.core.documents import listed_keys
from reranker.core.events import Search
from reranker.core.history import SITTING
from reranker.core.settings import Settings
from reranker.ranking.ranker import RankRequest
from reranker.ranking.tasks import NO_TASK
from reranker.training.dataset import Dataset, by_person
from reranker.training.log import Visits
from reranker.training.position import examination
from reranker.training.sparse import Array, Matrix, first_places, group_numbers, sum_by
from reranker.training.weights import DAY, balanced

ENOUGH = 80  # To judge anything by. One person's repeats count once.
MOST_CASES = 4_000
MOST = {"person": 400, "query": 400, "repeat": 3}  # Searches of one, so that a flood cannot crowd out the rest.
LONG_LOG, LONG_SPAN = 2_000, 7 * DAY  # In cases and seconds. A shorter log is not split by time.
FOLDS = 5
VISITS_REBUILT = 600_000  # Each fold builds the records anew, so a long log gets fewer.
LEAST_EXAMINATION = 0.1  # Dividing by less would let one stray visit decide a comparison.


@dataclass(frozen=True)
class Case:
    """A search, and what came of it."""

    request: RankRequest
    visit: int  # Its first.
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


def cases_of(dataset: Dataset, settings: Settings) -> list[Case]:
    """The latest searches in which some hit proved useful, oldest first."""
    log, visits, collection, window = dataset.log, dataset.visits, settings.index, settings.window
    shape, cases = (len(log.shown), len(log.docs)), []
    counts, totals = (sum_by(visits.search, visits.doc, amounts, shape) for amounts in (1, visits.relevance))
    visits = visits.select("search", "user", "groups", "person", "time", "faded")[:]  # Loaded once, for the loop.
    for search, visit, votes in _latest_searches(dataset):
        row = slice(*counts.indptr[visits.search[visit] :][:2])
        means = zip(counts.indices[row], totals.data[row] / counts.data[row], strict=True)
        useful = {log.docs[doc]: mean for doc, mean in means}
        docs = listed_keys(search.hits[:window], search.collection or collection)
        gains = np.array([useful.get(doc, 0.0) for doc in docs])
        if gains.any():
            user = log.users[visits.user[visit]] if visits.user[visit] >= 0 else None
            groups = log.memberships[visits.groups[visit]]
            request = RankRequest(search.query, docs, search.scores[:window], user, search.task, groups=groups)
            examined, weight = _examined(search, docs, collection, dataset.position_bias), votes * visits.faded[visit]
            cases.append(Case(request, visit, visits.person[visit], visits.time[visit], weight, gains, examined))
        if len(cases) == 2 * MOST_CASES:
            break
    weights = _balanced(dataset, [case.visit for case in cases], [case.weight for case in cases]).tolist()
    cases = [replace(case, weight=weight) for case, weight in zip(cases, weights, strict=True)]
    _fill_in_unshown(cases)
    return cases[::-1]


def folds(dataset: Dataset, cases: Sequence[Case]) -> Iterator[tuple[Array, list[Case]]]:
    """The visits to learn from, with the cases to try that on.

    In a long log the cases come later than those visits, as they will when serving. Otherwise they are from other
    sessions, which lets even a short log show what a person's history is worth.
    """
    count = int(np.clip(VISITS_REBUILT // len(dataset.visits), 1, FOLDS))
    if len(cases) >= LONG_LOG and cases[-1].time - cases[0].time >= LONG_SPAN:
        for block in np.array_split(np.arange(len(cases) // 2, len(cases)), count):
            yield dataset.visits.time < cases[block[0]].time, [cases[place] for place in block]
    elif cases:
        cases = cases[-MOST_CASES:]
        visits = dataset.visits.select("number", "person", "time", "task", "search", "query")
        starts = by_person(partial(_session_starts, queries=dataset.corpus.queries), visits, ["start"], dataset.jobs)
        session = visits.person.astype(np.int64) * len(visits) + starts.pop("start").astype(np.int64)
        sessions = np.unique(session[[case.visit for case in cases]])
        for fold in range(min(count, len(sessions))):
            held = np.isin(session, sessions[fold::count])
            yield ~held, [case for case in cases if held[case.visit]]


def clicks_mismatch_results(dataset: Dataset, collection: str) -> bool:
    """Whether most visits miss their own search's hits, and are no likelier to be among those than among another's.

    A log whose search ids are mixed up looks like this. Popular documents would still foretell its visits.
    """
    latest = list(islice(_latest_searches(dataset), MOST_CASES))
    listed = [set(listed_keys([*s.hits, *s.shown], s.collection or collection)) for s, _, _ in latest]
    docs = [dataset.log.docs[doc] for doc in dataset.visits.doc[[visit for _, visit, _ in latest]]]
    weights = _balanced(dataset, [visit for _, visit, _ in latest], [votes for _, _, votes in latest])
    own, others = (
        float(weights @ [doc in listed[place] for doc, place in zip(docs, places, strict=True)])
        for places in (range(len(docs)), np.random.default_rng(0).permutation(len(docs)))
    )
    return bool(weights.sum() >= ENOUGH and own < weights.sum() / 2 and own - others < 3 * (own + others) ** 0.5)


def _latest_searches(dataset: Dataset) -> Iterator[tuple[Search, int, float]]:
    """The searches whose hits are known, latest first, each with its first visit and its votes.

    Where someone repeats a search and its visit, the latest few stand for them all.
    """
    visits, whole, taken = dataset.visits, dataset.log.whole(), Counter[tuple[str, int]]()
    numbers = list(reversed(whole))
    first = first_places(visits.search)[numbers]
    people, queries = visits.person[first], visits.query[first]
    repeat = group_numbers(people, queries, visits.doc[first])
    weights = visits.query_votes[first] * visits.reach[first]
    votes = np.bincount(repeat, weights) / np.minimum(np.bincount(repeat), MOST["repeat"])
    for number, visit, *sources in zip(numbers, first.tolist(), people, queries, repeat, strict=True):
        named = list(zip(MOST, sources, strict=True))
        if all(taken[name, source] < MOST[name] for name, source in named):
            taken.update(named)
            yield msgspec.msgpack.decode(whole[number], type=Search), visit, votes[sources[-1]]


def _balanced(dataset: Dataset, visits: Sequence[int], votes: Sequence[float]) -> Array:
    """What some visits' searches count for, so that no person, query or anonymous source decides anything."""
    identified, person, query = (getattr(dataset.visits, name)[visits] for name in ("identified", "person", "query"))
    return balanced(np.array(votes) + 1e-9, identified, person, query)


def _session_starts(visits: Visits, queries: Matrix) -> tuple[Array]:
    """The number of the first visit in each visit's session.

    A session is a run of one person's searches, without a long pause, on one task or in like words. A search must not
    be judged on evidence from its own session, which no generation would have had in time.
    """
    order = np.argsort(visits.person, kind="stable")
    terms = queries[visits.query[order]]
    person, time, task, search = (column[order] for column in (visits.person, visits.time, visits.task, visits.search))
    alike = (terms[1:].multiply(terms[:-1]).sum(axis=1) > 0) | ((np.diff(task) == 0) & (task[1:] != NO_TASK))
    goes_on = (np.diff(search) == 0) | (alike & (np.diff(person) == 0) & (np.diff(time) <= SITTING.seconds))
    starts, is_first = np.empty(len(order), np.int64), np.append(True, ~goes_on)
    starts[order] = visits.number[order][is_first][np.cumsum(is_first) - 1]
    return (starts,)


def _examined(search: Search, docs: list[str], collection: str, position_bias: float) -> Array:
    """NaN for a hit that was not shown. If the search does not say what was, nothing is corrected."""
    if not search.shown:
        return np.ones(len(docs))
    shown = listed_keys(search.shown, search.collection or collection)
    positions = dict(zip(reversed(shown), range(len(shown), 0, -1), strict=True))
    places = np.array([positions.get(doc, np.nan) for doc in docs])
    return np.where(np.isnan(places), np.nan, examination(places, position_bias))  # NaN to the power of 0 is 1.


def _fill_in_unshown(cases: list[Case]) -> None:
    """People do reach hits that were not logged as shown, on some sites. Their visits say how often."""
    if partial := [case for case in cases if np.isnan(case.examined).any()]:
        visited = np.concatenate([case.gains > 0 for case in partial])
        examined = np.concatenate([case.examined for case in partial])
        unshown = np.isnan(examined)
        per_look = (visited[~unshown].sum() + 1) / (examined[~unshown].sum() + 1)
        for case in partial:
            np.nan_to_num(case.examined, copy=False, nan=min(1, visited[unshown].mean() / per_look))
