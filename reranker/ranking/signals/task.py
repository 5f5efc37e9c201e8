"""The task weight's signals: what has served the task that was sent, or else the one inferred."""

from reranker.core.compiled import subroutine
from reranker.ranking.records import Doc, Task, part
from reranker.ranking.signals.registry import declare
from reranker.ranking.tasks import NO_TASK
from reranker.ranking.thesis import utwi_weights
from reranker.ranking.vectors import Floats, Integers, Vector, dot, table_of, value_in, volume

UTWI = declare("utwi", "task", slope=0.1, leeway=1.5, raises="Searches with your words have led people to it")
# A task always counts for something, however short the log.
TASK_VISITS = declare("task_visits", "task", slope=0.1, leeway=0.4, least=0.1, raises="People chose it for this task")
TASK_FIELDS = declare(
    "task_fields",
    "task",
    slope=0.2,
    leeway=0.4,
    raises="Documents of its kind serve this task",
    lowers="Documents of its kind seldom serve this task",
)


@subroutine
def measure_task(
    entries: Vector, record: int, terms: Integers, docs: Integers, task: int, certainty: float, signals: Floats
) -> None:
    """`record` is where the sent task's record starts. An inferred task has none, and counts by its certainty."""
    utwi, fields = utwi_weights(entries, terms, docs, task), part(entries, record, Task.FIELDS)
    affinities = table_of(fields)
    for hit, doc in enumerate(docs):
        signals[hit, UTWI] = utwi[hit] / max(1, len(terms))
        if task > NO_TASK:
            signals[hit, TASK_VISITS] = certainty * volume(value_in(part(entries, doc, Doc.TASKS), task))
        if len(fields):
            signals[hit, TASK_FIELDS] = dot(affinities, part(entries, doc, Doc.FIELDS))
