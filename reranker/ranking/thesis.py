"""Alhabashneh's method at request time: the UTWI, and controller B."""

import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.records import Doc, Term, User, number, part, total_size
from reranker.ranking.tasks import NO_TASK
from reranker.ranking.vectors import (
    VACANT,
    Floats,
    Integers,
    Vector,
    add,
    add_vector,
    dot,
    new_table,
    top_key,
    value_in,
)


@kernel
def top_task(entries: Vector, terms: Integers) -> int:
    """A task's weight is the sum, over the query's terms, of their mean unified weights in it."""
    weights = new_table(total_size(entries, terms, Term.TASKS))
    for term in terms:
        add_vector(weights, part(entries, term, Term.TASKS), 1.0)
    return top_key(weights)


@kernel
def utwi_weights(entries: Vector, terms: Integers, docs: Integers, task: int) -> Floats:
    """A document's weight is the same sum over its own rows in the task."""
    cells, weights = new_table(4 * len(terms)), np.zeros(len(docs))
    for term in terms:
        cell, _ = _cell(entries, term, task)
        if cell != VACANT:
            add(cells, cell, 1.0)
    for hit, doc in enumerate(docs):
        weights[hit] = dot(cells, part(entries, doc, Doc.UTWI))
    return weights


@kernel
def profile_weights(entries: Vector, user: int, terms: Integers, doc: int, task: int) -> Floats:
    """Controller B's inputs: each term's weight in the task's, the user's and the document's profile, or NaN."""
    inputs = np.zeros((len(terms), 3))
    for place, term in enumerate(terms):
        inputs[place, 0] = _cell(entries, term, task)[1] if task != NO_TASK else 0.0
        inputs[place, 1] = value_in(part(entries, user, User.PROFILE), number(entries, term))
        inputs[place, 2] = value_in(part(entries, doc, Doc.PROFILE), number(entries, term))
        for profile in range(3):
            if inputs[place, profile] <= 0:
                inputs[place, profile] = np.nan
    return inputs


@subroutine
def _cell(entries: Vector, term: int, task: int) -> tuple[int, float]:
    """The number of a term's cell in a task, and the term's weight in the task's profile."""
    cells = part(entries, term, Term.CELLS)
    for place, entry in enumerate(part(entries, term, Term.TASKS)):
        if entry.key == task:
            return int(cells[place].key), float(cells[place].value)
    return VACANT, 0.0
