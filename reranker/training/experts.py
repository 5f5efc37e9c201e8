"""Who knows about each subject. Only the subject of a visited document is used, and nothing of the query."""

import numpy as np

from reranker.ranking.experts import ALL_TASKS, READER
from reranker.ranking.tasks import NO_TASK
from reranker.training.dataset import Dataset
from reranker.training.log import ANONYMOUS
from reranker.training.sparse import Array, group_numbers
from reranker.training.subjects import NO_SUBJECT, USUAL_DOCUMENTS
from reranker.training.weights import DAY, LATELY_DAYS, fading

LEAST_READ = 2  # Distinct documents of a subject. With one, naming a person could tell what they read.
SATURATION = 0.75  # The power to which a person's useful visits count.


def learn_readers(dataset: Dataset, half_life_days: float) -> bytes:
    """The table of `Model.readers`."""
    subjects = dataset.corpus.subjects
    in_task = np.where(dataset.shared_tasks[dataset.visits.task], dataset.visits.task, NO_TASK)
    counted = dataset.trusted & (dataset.visits.user != ANONYMOUS)
    dataset, in_task = dataset.only(counted), in_task[counted]
    visits, useful = dataset.visits, dataset.votes * dataset.relevance

    readers, totals = _readers(dataset, np.full(len(visits), ALL_TASKS), useful * fading(visits.time, half_life_days))
    sizes = np.bincount(subjects[subjects != NO_SUBJECT])[readers["subject"]]
    readers["weight"] = totals**SATURATION / np.sqrt(USUAL_DOCUMENTS * sizes) * _standing(dataset)[readers["person"]]

    in_tasks, totals = _readers(dataset, in_task, useful)
    in_tasks["weight"] = totals / _readers(dataset, in_task, dataset.votes)[1]

    rows = np.concatenate([readers, in_tasks])
    rows = rows[rows["weight"] > 0]
    return rows[np.lexsort((-rows["weight"], rows["subject"]))].tobytes()


def _readers(dataset: Dataset, task: Array, amounts: Array) -> tuple[Array, Array]:
    """A row for each person who has read enough of a subject within a task, and the sum of their amounts there."""
    visits, subject = dataset.visits, dataset.corpus.subjects[dataset.visits.doc]
    row = group_numbers(subject, task, visits.user)
    _, first = np.unique(row, return_index=True)
    _, distinct = np.unique(group_numbers(row, visits.doc), return_index=True)
    enough = (np.bincount(row[distinct]) >= LEAST_READ) & (subject[first] != NO_SUBJECT)
    rows, first = np.zeros(enough.sum(), READER), first[enough]
    rows["subject"], rows["task"], rows["person"] = subject[first], task[first], visits.user[first]
    return rows, np.bincount(row, amounts)[enough]


def _standing(dataset: Dataset) -> Array:
    """Of each person, up to 1. Those who are active are likelier to answer, and one who reads everything says less."""
    visits, people = dataset.visits, len(dataset.corpus.people)
    useful = dataset.votes * dataset.relevance
    activity = np.bincount(visits.user, useful * fading(visits.time, LATELY_DAYS), people)
    breadth = np.bincount(visits.user, useful, people)
    last_seen = np.zeros(people)
    np.maximum.at(last_seen, visits.user, visits.time)
    days_away = (last_seen.max(initial=0) - last_seen) / DAY
    standing: Array = (activity + 0.5) ** 0.5 / (breadth + 1) ** 0.3 / (days_away + 1) ** 0.15
    return standing / float(standing.max(initial=1e-9))
