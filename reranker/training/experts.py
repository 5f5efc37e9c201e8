"""Who knows about each subject. Only the subject of a visited document is used, and nothing of the query."""

import numpy as np

from reranker.ranking.experts import ALL_TASKS, READER
from reranker.ranking.tasks import NO_TASK
from reranker.training.dataset import Dataset, WeighedVisits
from reranker.training.log import ANONYMOUS
from reranker.training.sparse import Array, first_places, group_numbers
from reranker.training.subjects import NO_SUBJECT, USUAL_DOCUMENTS
from reranker.training.weights import DAY, LATELY_DAYS, fading

LEAST_READ = 2  # Distinct documents of a subject. With one, naming a person could tell what they read.
SATURATION = 0.75  # The power to which a person's useful visits count.


def learn_readers(dataset: Dataset) -> bytes:
    """The table of `Model.readers`."""
    subjects, shared = dataset.corpus.subjects(), dataset.shared_tasks
    dataset = dataset.only(dataset.visits.trusted & (dataset.visits.user != ANONYMOUS))
    visits, sizes = dataset.visits, np.bincount(subjects[subjects != NO_SUBJECT])
    parts = (part for _, part in visits.select("user", "doc", "task", "votes", "relevance", "faded").by("user"))
    standing, told = _standing(dataset), np.where(shared, np.arange(len(shared)), NO_TASK)
    tasks = ((part, subjects[part.doc], told[part.task], sizes, standing) for part in parts)
    rows = np.concatenate(list(dataset.jobs.map(_rows, tasks)))
    return rows[np.lexsort((rows["person"], rows["task"], -rows["weight"], rows["subject"]))].tobytes()


def _rows(visits: WeighedVisits, subject: Array, task: Array, sizes: Array, standing: Array) -> Array:
    useful = visits.votes * visits.relevance
    readers, totals = _readers(visits, subject, np.full(len(visits), ALL_TASKS), useful * visits.faded)
    spread = np.sqrt(USUAL_DOCUMENTS * sizes[readers["subject"]])
    readers["weight"] = totals**SATURATION / spread * standing[readers["person"]]
    in_tasks, totals, votes = _readers(visits, subject, task, useful, visits.votes)
    in_tasks["weight"] = totals / votes
    rows = np.concatenate([readers, in_tasks])
    return rows[rows["weight"] > 0]


def _readers(visits: WeighedVisits, subject: Array, task: Array, *amounts: Array) -> list[Array]:
    """A row for each person who has read enough of a subject within a task, and the sums of their amounts there."""
    row = group_numbers(subject, task, visits.user)
    first, distinct = first_places(row), first_places(group_numbers(row, visits.doc))
    enough = (np.bincount(row[distinct]) >= LEAST_READ) & (subject[first] != NO_SUBJECT)
    rows, first = np.zeros(enough.sum(), READER), first[enough]
    rows["subject"], rows["task"], rows["person"] = subject[first], task[first], visits.user[first]
    return [rows, *(np.bincount(row, each)[enough] for each in amounts)]


def _standing(dataset: Dataset) -> Array:
    """Of each person, up to 1. Those who are active are likelier to answer, and one who reads everything says less."""
    visits, people = dataset.visits, len(dataset.corpus.people)
    useful = visits.votes * visits.relevance
    activity = np.bincount(visits.user, useful * fading(visits.time, LATELY_DAYS), people)
    breadth = np.bincount(visits.user, useful, people)
    last_seen = np.zeros(people)
    np.maximum.at(last_seen, visits.user, visits.time)
    days_away = (last_seen.max(initial=0) - last_seen) / DAY
    standing: Array = (activity + 0.5) ** 0.5 / (breadth + 1) ** 0.3 / (days_away + 1) ** 0.15
    return standing / float(standing.max(initial=1e-9))
