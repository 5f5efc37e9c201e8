"""Who to ask: the hits vote for the people who found them useful or wrote them."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import Doc, TermPeople, joined, number, part, total_size
from reranker.ranking.signals import Signal
from reranker.ranking.vectors import Floats, Integers, Vector, add, best_first, get, new_table

MIN_DOCUMENTS = 2  # With one, naming a person would tell what they read.
VOTING_HITS = 100
HEAD_START = 0.01  # The share of the vote that every reader starts with: one hit more or less is often chance.
AUTHORSHIP = 1.5  # Against about 1 for a document that an active person has just found useful.


class Expert(msgspec.Struct, frozen=True, gc=False):
    user: str
    score: float


class TaskExperts(msgspec.Struct, frozen=True):
    task: str | None
    weight: float
    experts: list[Expert]


class Naming(msgspec.Struct, frozen=True):
    """Who may be named, and on what evidence."""

    allows: Callable[[str], bool]
    authors_only: bool = False


@kernel
def vote(
    entries: Vector, docs: Integers, signals: Floats, standing: Floats, authors_only: bool
) -> tuple[Integers, Floats]:
    """The people with evidence on enough distinct hits, best first, and their shares of the whole vote."""
    docs = docs[:VOTING_HITS]
    size = total_size(entries, docs, Doc.READERS) + total_size(entries, docs, Doc.AUTHORS)
    places, voted = new_table(size), new_table(len(docs))
    people, votes = np.empty(size, np.int64), np.zeros((size, 2))  # For reading, and for writing.
    documents, last_hit = np.zeros(size, np.int64), np.zeros(size, np.int64)
    count = 0
    for hit, doc in enumerate(docs):
        if number(entries, doc) < 0 or get(voted, number(entries, doc)):
            continue
        add(voted, number(entries, doc), 1.0)
        # A hit's vote grows with its score, and with how useful it has been in the task.
        weight = (signals[hit, Signal.ENGINE_SCORE] * (1 + signals[hit, Signal.TASK_VISITS])) ** 2
        for kind in range(authors_only, 2):
            for entry in part(entries, doc, Doc.AUTHORS if kind else Doc.READERS):
                place = int(get(places, entry.key)) - 1
                if place < 0:
                    place, people[count], count = count, entry.key, count + 1
                    add(places, entry.key, float(count))
                votes[place, kind] += weight * entry.value
                documents[place] += last_hit[place] != hit + 1
                last_hit[place] = hit + 1
    known, scores, head_start = 0, np.empty(count), HEAD_START * votes[:count, 0].sum()
    for place in range(count):
        if documents[place] >= MIN_DOCUMENTS:
            read, written = votes[place, 0], votes[place, 1]
            scores[known] = (read + head_start * (read > 0)) * standing[people[place]] + AUTHORSHIP * written
            people[known], known = people[place], known + 1
    best = best_first(scores[:known])
    return people[best], scores[best] / max(scores[:known].sum(), 1e-30)


def task_tree(records: Iterable[bytes], eligible: Container[int]) -> dict[int, tuple[float, dict[int, float]]]:
    """The thesis's query → task → people tree: each task's weight, and each person's times it, heaviest first."""
    tasks: dict[int, float] = defaultdict(float)
    people: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for record in records:
        term_tasks, term_people = (_part_of(joined([record]), which).tolist() for which in TermPeople)
        for task, weight in dict(term_tasks).items():
            tasks[task] += weight
        for (task, _), (person, weight) in zip(term_tasks, term_people, strict=True):
            if person in eligible:
                people[task][person] += weight
    return {
        task: (tasks[task], {person: tasks[task] * weight for person, weight in heaviest_first(people[task].items())})
        for task, _ in heaviest_first(tasks.items())
        if people[task]
    }


def heaviest_first(weights: Iterable[tuple[int, float]]) -> Sequence[tuple[int, float]]:
    return sorted(weights, key=lambda pair: -pair[1])


@kernel
def _part_of(record: Vector, which: TermPeople) -> Vector:
    return part(record, 0, which)
