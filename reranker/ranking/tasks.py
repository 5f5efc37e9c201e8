"""Infer the task of a search that names none."""

from reranker.core.compiled import subroutine
from reranker.ranking.records import Term, User, number, part, total_size
from reranker.ranking.vectors import (
    Integers,
    Table,
    Vector,
    add,
    get,
    new_table,
    top_key,
    value_in,
)

NO_TASK = 0  # The number of the one task of all visits that name none.
NOT_GIVEN = -1
UNFAMILIAR = 0.1  # How likely a task is for someone who has never worked in it, against 1 for their only one.
INFERRED = 0.7  # How far an inferred task is trusted at best, against one that was sent.


@subroutine
def likeliest_task(entries: Vector, user: int, terms: Integers, query: Table) -> tuple[int, float]:
    """The task, and how certain it is, from where the query's terms have been used and where the person works."""
    weights, own = new_table(total_size(entries, terms, Term.TASK_SHARES)), part(entries, user, User.TASKS)
    known = total = 0.0
    for term in terms:
        importance = get(query, number(entries, term)) ** 2
        for entry in part(entries, term, Term.TASK_SHARES):
            weight = importance * entry.value * (UNFAMILIAR + value_in(own, entry.key))
            add(weights, entry.key, weight)
            known += importance * entry.value
            total += weight
    task = top_key(weights)
    return task, INFERRED * known * get(weights, task) / total if total else 0.0
