"""Who to ask: each hit votes for its authors, and for the readers of its subject.

A vote depends only on the hit's subject and the engine's score. The query's words, the hit's own readers and our order
play no part, so no choice of query or hits tells which page a person read or what they typed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.model import Model
from reranker.ranking.records import Doc, number, part, total_size
from reranker.ranking.vectors import ENTRY, VACANT, Floats, Integers, Vector, add, best_first, borrowed, get, new_table

# A row of `Model.readers`. Rows are in order of subject, and within one, heaviest first.
READER = np.dtype([("subject", "<i4"), ("task", "<i4"), ("person", "<i4"), ("weight", "<f4")])
ALL_TASKS = -1  # The rows for `auto`. The others are for the task tree.

VOTING_HITS = 100
READERS_PER_SUBJECT = 48  # Of those who may be named. This bounds the time of a request.
SHARPNESS = 3  # A hit's vote is its share of the engine's best score, to this power.
SAME_TASK = 3.0  # Someone who does the asker's kind of work is likelier to know what they mean.
AUTHORSHIP = 0.5  # Writing a hit counts like having found most of its subject useful.


class Expert(msgspec.Struct, frozen=True, gc=False):
    user: str
    score: float


class TaskExperts(msgspec.Struct, frozen=True):
    task: str | None
    weight: float
    experts: list[Expert]


class Nameable(msgspec.Struct, frozen=True):
    """Who may be named for what they read, and who for what they wrote."""

    reader: Callable[[str], bool]
    author: Callable[[str], bool]


EVERYONE = Nameable(reader=bool, author=bool)


class Voters(msgspec.Struct, frozen=True, gc=False):
    """The engine's hits: their records, where each of those starts, and their scores as shares of the best."""

    entries: Vector
    docs: Integers
    scores: Floats


class ExpertFinder:
    """A generation's people, less those who may not be named. What those others did affects no result."""

    def __init__(self, model: Model, nameable: Nameable) -> None:
        self._people, self._tasks = model.people, model.tasks
        self._may_write = np.array([nameable.author(user) for user in model.people], bool)
        self._by_name = 1 - 1e-14 * np.argsort(np.argsort(np.array(model.people, object)))
        self._preference = lru_cache(maxsize=32)(self._preference_in)
        may_read = np.array([nameable.reader(user) for user in model.people], bool)
        rows = np.frombuffer(model.readers, READER)
        rows = rows[may_read[rows["person"]]]
        self._task_rows = rows[rows["task"] != ALL_TASKS]
        self._task_offsets = _offsets(self._task_rows, model.subjects)

        rows = rows[rows["task"] == ALL_TASKS]
        rows = rows[np.arange(len(rows)) - _offsets(rows, model.subjects)[rows["subject"]] < READERS_PER_SUBJECT]
        self._readers, self._offsets = np.empty(len(rows), ENTRY), _offsets(rows, model.subjects)
        self._readers["key"], self._readers["value"] = rows["person"], rows["weight"]

    def experts(self, voters: Voters, user: str | None, count: int, task: str | None = None) -> list[Expert]:
        """Name people best first, each with their share of the whole vote."""
        people, shares = _vote(
            voters.entries,
            voters.docs,
            voters.scores,
            self._readers,
            self._offsets,
            self._may_write,
            self._preference(task),
            count + 1,
        )
        return self._named(zip(people.tolist(), shares.tolist(), strict=True), user, count)

    def thesis_experts(self, voters: Voters, user: str | None, count: int, task: str | None) -> list[Expert]:
        """The tree's branch for the given task, or else its heaviest."""
        branches = self.by_task(voters, user, count)
        if task and task in self._tasks:
            branches = [branch for branch in branches if branch.task == task]
        return branches[0].experts if branches else []

    def by_task(self, voters: Voters, user: str | None, count: int) -> list[TaskExperts]:
        """The thesis's query → task → people tree, heaviest first, with the hits' subjects in place of query terms.

        A person's weight in a task is the sum, over the subjects, of their mean relevance there. A task's weight is
        the same sum of the mean over its people, and a person's score is the product of the two.
        """
        votes = _subject_votes(voters.entries, voters.docs, voters.scores)
        votes = votes[votes["key"] != VACANT]
        whole = float(votes["value"].sum())
        tasks: dict[int, float] = defaultdict(float)
        people: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for subject, vote in votes.tolist():
            rows = self._task_rows[self._task_offsets[subject] : self._task_offsets[subject + 1]]
            for task in np.unique(rows["task"]).tolist():
                readers = rows[rows["task"] == task][:READERS_PER_SUBJECT]
                tasks[task] += vote / whole * float(readers["weight"].mean())
                for _, _, person, weight in readers.tolist():
                    people[task][person] += vote / whole * weight
        branches = []
        for task, weight in _best_first(tasks):
            scored = ((person, weight * own) for person, own in _best_first(people[task]))
            if experts := self._named(scored, user, count):
                branches.append(TaskExperts(self._tasks[task] or None, round(weight, 4), experts))
        return branches

    def _preference_in(self, task: str | None) -> Floats:
        """A factor for each person's votes. It favours those whom the task tree lists for the asker's task.

        It also breaks ties by name, since people's numbers follow the log.
        """
        if not task or task not in self._tasks:
            return self._by_name
        preference: Floats = self._by_name.copy()
        preference[self._task_rows["person"][self._task_rows["task"] == self._tasks.index(task)]] *= SAME_TASK
        return preference

    def _named(self, people: Iterable[tuple[int, float]], user: str | None, count: int) -> list[Expert]:
        experts = [Expert(self._people[person], round(score, 4)) for person, score in people]
        return [expert for expert in experts if expert.user != user][:count]


def _offsets(rows: NDArray[Any], subjects: int) -> Integers:
    """Where each subject's rows start, and where the last one's end."""
    return np.searchsorted(rows["subject"], np.arange(subjects + 1))


def _best_first(weights: dict[int, float]) -> Sequence[tuple[int, float]]:
    return sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))


@subroutine
def _hit_votes(entries: Vector, docs: Integers, scores: Floats) -> Floats:
    """A document that occurs twice votes once."""
    votes = np.zeros(min(len(scores), VOTING_HITS))
    voted = new_table(len(votes))
    for hit in range(len(votes)):
        doc = number(entries, docs[hit])
        if doc != VACANT and not get(voted, doc):
            votes[hit] = scores[hit] ** SHARPNESS
            add(voted, doc, 1.0)
    return votes


@kernel
def _subject_votes(entries: Vector, docs: Integers, scores: Floats) -> Vector:
    votes = _hit_votes(entries, docs, scores)
    subjects = new_table(len(votes))
    for hit, vote in enumerate(votes):
        for subject in part(entries, docs[hit], Doc.SUBJECT):
            if np.float32(vote) > 0:
                add(subjects, subject.key, vote)
    return subjects


@kernel
def _vote(
    entries: Vector,
    docs: Integers,
    scores: Floats,
    readers: Vector,
    offsets: Integers,
    may_write: NDArray[np.bool_],
    preference: Floats,
    count: int,
) -> tuple[Integers, Floats]:
    """Return the leading people, and their shares."""
    entries = borrowed(entries)
    subjects = _subject_votes(entries, docs, scores)
    size = total_size(entries, docs[:VOTING_HITS], Doc.AUTHORS)
    for subject in subjects:
        if subject.key != VACANT:
            size += offsets[subject.key + 1] - offsets[subject.key]
    totals = new_table(min(size, len(may_write)))
    for subject in subjects:
        if subject.key != VACANT:
            for reader in readers[offsets[subject.key] : offsets[subject.key + 1]]:
                add(totals, reader.key, subject.value * reader.value)
    for hit, vote in enumerate(_hit_votes(entries, docs, scores)):
        for author in part(entries, docs[hit], Doc.AUTHORS):
            if may_write[author.key]:
                add(totals, author.key, AUTHORSHIP * vote)

    people, votes, found, cast = np.zeros(size, np.int64), np.zeros(size), 0, 0.0
    for total in totals:
        if total.value > 0:
            people[found], votes[found] = total.key, total.value * preference[total.key]
            found, cast = found + 1, cast + votes[found]
    leaders = best_first(votes[:found])[:count]
    shares = np.zeros(len(leaders))
    for place, leader in enumerate(leaders):
        leaders[place], shares[place] = people[leader], votes[leader] / cast
    return leaders, shares
