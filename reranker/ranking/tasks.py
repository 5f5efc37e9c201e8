"""Which task, and which topics, a query belongs to."""

from reranker.core.compiled import kernel
from reranker.ranking.records import ASKER, Person, Term, number, part, total_size
from reranker.ranking.vectors import (
    Integers,
    Table,
    Vector,
    add,
    add_vector,
    get,
    heaviest,
    new_table,
    value_in,
)

NO_TASK = 0  # The number of the one task of all visits that name none.
NOT_GIVEN = -1
UNFAMILIAR = 0.1  # How likely a task is for someone who has never worked in it, against 1 for their only one.
INFERRED = 0.7  # How far an inferred task is trusted at best, against one that was sent.


@kernel
def likeliest_task(entries: Vector, terms: Integers, query: Table) -> tuple[int, float]:
    """By where the query's terms have been used, and where the person works. With how certain that is."""
    weights, own = new_table(total_size(entries, terms, Term.TASK_SHARES)), part(entries, ASKER, Person.TASKS)
    known = total = 0.0
    for term in terms:
        importance = get(query, number(entries, term)) ** 2
        for entry in part(entries, term, Term.TASK_SHARES):
            weight = importance * entry.value * (UNFAMILIAR + value_in(own, entry.key))
            add(weights, entry.key, weight)
            known += importance * entry.value
            total += weight
    task = heaviest(weights)
    return task, INFERRED * known * get(weights, task) / total if total else 0.0


@kernel
def matching_topics(entries: Vector, terms: Integers, query: Table) -> Table:
    """Each topic by the cosine of its queries with this one, sharpened so that the best few count."""
    topics = new_table(total_size(entries, terms, Term.TOPICS))
    for term in terms:
        add_vector(topics, part(entries, term, Term.TOPICS), get(query, number(entries, term)))
    best = get(topics, heaviest(topics))
    for entry in topics:
        if entry.value > 0:
            entry.value = best**2 * (entry.value / best) ** 4 / 2
    return topics
