"""Alhabashneh's method at request time: the UTWI, and controller B."""

import numpy as np

from reranker.core.compiled import kernel
from reranker.fuzzy.engine import infer, workspace
from reranker.ranking.records import ASKER, Doc, Person, Term, number, part, total_size
from reranker.ranking.tasks import NO_TASK
from reranker.ranking.vectors import (
    VACANT,
    Floats,
    Integers,
    Vector,
    add,
    add_vector,
    dot,
    get,
    heaviest,
    new_table,
    value_in,
)


@kernel
def heaviest_task(entries: Vector, terms: Integers) -> int:
    """A task's weight is the sum, over the query's terms, of their mean unified weights in it."""
    weights = new_table(total_size(entries, terms, Term.TASKS))
    for term in terms:
        add_vector(weights, part(entries, term, Term.TASKS), 1.0)
    return heaviest(weights)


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
def fuzzy_scores(entries: Vector, terms: Integers, docs: Integers, task: int, controller: Floats) -> Floats:
    """Controller B run afresh for the person and task now asking, summed over the terms in each hit's profile."""
    places, scores = new_table(4 * len(terms)), np.zeros(len(docs))
    for place, term in enumerate(terms):
        if number(entries, term) != VACANT:
            add(places, number(entries, term), place + 1.0)
    inputs, work = fuzzy_inputs(entries, terms, task), workspace(controller)
    for hit, doc in enumerate(docs):
        for entry in part(entries, doc, Doc.PROFILE):
            place = int(get(places, entry.key)) - 1
            if place >= 0:
                inputs[place, 2] = entry.value
                scores[hit] += infer(controller, inputs[place], work)
    return scores


@kernel
def fuzzy_inputs(entries: Vector, terms: Integers, task: int) -> Floats:
    """For each term, its weight in the task's and the person's profile, with room for the document's."""
    inputs = np.empty((len(terms), 3))
    for place, term in enumerate(terms):
        _, in_task = _cell(entries, term, task)
        in_person = value_in(part(entries, ASKER, Person.PROFILE), number(entries, term))
        inputs[place, 0] = in_task if in_task > 0 and task != NO_TASK else np.nan
        inputs[place, 1] = in_person if in_person > 0 else np.nan
        inputs[place, 2] = np.nan
    return inputs


@kernel
def profile_weights(entries: Vector, terms: Integers, doc: int) -> Floats:
    weights = np.zeros(len(terms))
    for place, term in enumerate(terms):
        weights[place] = value_in(part(entries, doc, Doc.PROFILE), number(entries, term))
    return weights


@kernel
def _cell(entries: Vector, term: int, task: int) -> tuple[int, float]:
    """The number of a term's cell in a task, and the term's weight in the task's profile."""
    cells = part(entries, term, Term.CELLS)
    for place, entry in enumerate(part(entries, term, Term.TASKS)):
        if entry.key == task:
            return int(cells[place].key), float(cells[place].value)
    return VACANT, 0.0
