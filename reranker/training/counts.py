"""The records of documents, terms and topics. `ranking.records` says what each part holds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reranker.fuzzy.engine import Controller
from reranker.ranking.records import RELATED, TERM, TOPIC, USEFUL_DOCS, USER, Doc, Term, Topic, Total
from reranker.ranking.tasks import NO_TASK
from reranker.training.appeal import appeal_by_text, learn_appeal
from reranker.training.dataset import Dataset, WeighedVisits
from reranker.training.jobs import Kept
from reranker.training.packing import Records, byte_part, dense_part, listings, packed
from reranker.training.people import People
from reranker.training.profiles import Profiles
from reranker.training.readings import reader_counts, readings_of
from reranker.training.sparse import (
    ANY_WIDTH,
    Array,
    Matrix,
    aligned,
    first_places,
    group_numbers,
    refill,
    row_lengths,
    row_of_entries,
    run_together,
    shares,
    sum_by,
    top_k,
    unit_rows,
    values_at,
)
from reranker.training.tables import Blocks, in_blocks, spans, total
from reranker.training.taste import learn_taste, related_documents
from reranker.training.topics import learn_topics
from reranker.training.utwi import document_cells, learn_utwi
from reranker.training.weights import LATELY_DAYS, LEAST_PEOPLE, fading

# How many entries a part keeps. These bound the size of a record, and so the time of a request.
QUERIES, TOPICS, TERMS, CELLS, RECALLED, DOCS, SEARCHES = 32, 12, 48, 64, 24, 128, 50
STILL_ON = 0.65  # What is left of a visit, as a sign of demand, after each document that its reader goes on to.
PASSED_OVER = 8  # Further queries, for which a document was shown and never opened.


class Counts:
    """What a set of visits adds up to, ready to be packed into records."""

    def __init__(self, dataset: Dataset, profiles: Kept[Profiles], controller: Controller) -> None:
        self._dataset, self._profiles = dataset, profiles
        self._visits, self._corpus, self._jobs = visits, corpus, jobs = dataset.visits, dataset.corpus, dataset.jobs
        self._queries = unit_rows(refill(corpus.queries, profiles().idf[corpus.queries.indices]))
        clusters = learn_topics(dataset, self._queries)
        self._utwi = learn_utwi(dataset, profiles(), controller)
        self._readings, self._readers = readings_of(dataset), reader_counts(dataset)
        self._taste = learn_taste(self._readings, self._readers, corpus.text, jobs)

        # Li's topics are tasks where there are any. Clusters of queries are numbered after them.
        cluster, tasks = clusters(), len(dataset.log.tasks)
        self._topic = jobs.keep(np.where(visits.task == NO_TASK, tasks + cluster[visits.query], visits.task))
        shape = len(corpus.docs), tasks + cluster.max(initial=0) + 1
        in_topics = sum_by(visits.doc, self._topic(), visits.votes * visits.faded * visits.relevance, shape)
        self.topic_lengths, self._in_topics = row_lengths(in_topics.T.tocsr()), jobs.keep(top_k(in_topics, TOPICS))

    def records(self, wanted: Collection[str] | None = None) -> Records:
        """All that scoring reads. With `wanted`, records that none of those keys needs may be left out."""

        def numbers(prefix: str, names: Array) -> Array:
            return np.flatnonzero([wanted is None or prefix + name in wanted for name in names])

        useful, choices = self._useful()
        scale = max(self._dataset.mean_relevance, 0.1)
        appeal, expected = learn_appeal(self._dataset.looks, useful / scale, choices / scale)
        people, docs = People(self._dataset, self._readings, self._taste, appeal), numbers("", self._corpus.docs)
        totals = {
            Total.LENGTH: self._corpus.lengths,
            Total.USEFUL: useful,
            Total.EXPECTED: expected * self._dataset.mean_relevance,
            Total.APPEAL: np.log(appeal),
            Total.TEXT_APPEAL: appeal_by_text(appeal, expected, self._corpus.text),
            Total.LATELY: self._lately(),
            Total.FIELDS: people.everyones_affinity(),
        }
        yield from self._docs(docs, np.column_stack([totals.pop(total).astype(np.float32) for total in Total]))
        yield from people.users(numbers(USER, self._dataset.log.users), self._profiles().user)
        yield from people.groups()
        yield from people.tasks()
        yield from ((key, record) for key, record in self._terms() if wanted is None or key in wanted)
        yield from self._topics(np.unique(self._topic() if wanted is None else self._in_topics()[docs].indices))

    def related(self) -> Records:
        related = related_documents(self._taste, self._readers, self._lately(), self._jobs)
        yield from listings(RELATED, self._corpus.docs, self._corpus.docs, [related])

    def useful_docs(self) -> Records:
        """For each term, the documents that several people found useful, to add to hits that lack them."""
        visits, docs, queries = self._visits, self._corpus.docs, self._queries.shape[0]
        useful = visits.query_votes * visits.faded * visits.usefulness
        found = sum_by(visits.query, visits.doc, useful, (queries, len(docs)))
        reading = group_numbers(visits.source, visits.doc).astype(np.int32)
        doc = visits.doc[first_places(reading)]
        asked = sum_by(np.where(visits.trusted, visits.query, -1), reading, 1, (queries, len(doc)))

        def backed(terms: Matrix) -> Matrix:
            best, readings = top_k(terms @ found, DOCS), refill(terms, 1) @ asked
            people = sum_by(row_of_entries(readings), doc[readings.indices], 1, best.shape)
            return top_k(refill(best, best.data * (aligned(best, people).data >= LEAST_PEOPLE)), RECALLED)

        yield from listings(USEFUL_DOCS, self._corpus.terms, docs, [in_blocks(backed, self._queries.T.tocsr())])

    def _useful(self) -> tuple[Array, Array]:
        """The useful visits to each document, and from each search."""
        visits, searches = self._visits, len(self._dataset.looks)
        useful = visits.votes * visits.faded * visits.usefulness
        return np.bincount(visits.doc, useful, len(self._corpus.docs)), np.bincount(visits.search, useful, searches)

    def _lately(self) -> Array:
        """By document: the demand for it now."""
        readings, mean = self._readings, self._dataset.mean_relevance
        faded = fading(self._visits.time, LATELY_DAYS)[readings.visit] * STILL_ON**readings.since
        return np.bincount(readings.doc, mean * readings.vote * faded, len(self._corpus.docs))

    def _docs(self, docs: Array, totals: Array) -> Records:
        corpus, taste, expected = self._corpus, self._taste, self._expected_by_query(docs)

        def task(numbers: Array, visits: WeighedVisits) -> _Docs:
            visits.columns["doc"] = np.searchsorted(numbers, visits.doc)
            parts = {
                Doc.TITLE: corpus.titles[numbers],
                Doc.WORDS: byte_part(corpus.words[numbers]),
                Doc.CONTENT: corpus.content[numbers],
                Doc.FIELDS: corpus.facets[numbers],
                Doc.TOTALS: _whole_rows(totals[numbers]),
                Doc.PROFILE: top_k(self._profiles().doc[numbers], TERMS),
                Doc.TOPICS: self._in_topics()[numbers],
                Doc.NEIGHBOURS: taste.neighbours[numbers],
                Doc.TASTE: dense_part(taste.vectors[numbers]),
                Doc.COVISITS: dense_part(taste.covisits[numbers]),
                Doc.SUBJECT: sum_by(np.arange(len(numbers)), corpus.subjects()[numbers], 1, (len(numbers), ANY_WIDTH)),
                Doc.AUTHORS: corpus.authors[numbers],
            }
            keys, unified = corpus.docs[numbers].tolist(), self._utwi.visits[visits.number]
            own = [each[np.searchsorted(docs, numbers)] for each in expected]
            return _Docs(keys, numbers, visits, unified, self._utwi.tasks, self._queries, own, parts)

        columns = "number", "doc", "query", "task", "trusted", "votes", "query_votes", "usefulness", "faded"
        tasks = ((task(*share),) for share in self._visits.select(*columns).by("doc", docs, base_cost=5))
        for records in self._jobs.map(_Docs.records, tasks):
            yield from records.items()

    def _expected_by_query(self, docs: Array) -> list[Blocks]:
        """Some documents by query: the useful visits expected of them. Each block of searches gives one term of it."""
        visits, looks = self._visits, self._dataset.looks
        weight = visits.query_votes * visits.faded * self._dataset.mean_relevance
        searches = sum_by(visits.search, visits.query, weight, (len(looks), self._queries.shape[0]))
        tasks = ((block, searches[rows], docs) for rows, block in looks)
        return [Blocks(self._jobs, [each]) for each in self._jobs.map(_expected, tasks)]

    def _terms(self) -> Records:
        visits, tasks, terms = self._visits, self._utwi.tasks, self._corpus.terms
        task_weights = values_at(self._profiles().task, tasks.indices, row_of_entries(tasks))
        # A task that few have used is never inferred, since the reply would name it.
        shared = np.where(self._dataset.shared_tasks[visits.task], visits.task, -1)
        in_tasks = sum_by(visits.query, shared, visits.votes * visits.faded, (self._queries.shape[0], tasks.shape[1]))
        parts = {
            Term.IDF: _whole_rows(np.column_stack([self._corpus.idf, self._profiles().idf])),
            Term.TASKS: tasks,
            Term.CELLS: refill(tasks, task_weights, np.arange(tasks.nnz)),
            Term.TASK_SHARES: top_k(shares(self._queries.T.tocsr() @ in_tasks), TOPICS),
        }
        yield from packed([TERM + term for term in terms], np.arange(len(terms)), parts).items()

    def _topics(self, topics: Array) -> Records:
        """Li's ratings: a document that was shown and not found useful rates 0."""
        visits, looks, first = self._visits, self._dataset.looks, first_places(self._visits.search)
        weight, shape = visits.votes[first] * visits.faded[first], (len(self.topic_lengths), len(looks))
        weightiest = top_k(sum_by(self._topic()[first], visits.search[first], weight, shape)[topics], SEARCHES)
        shape = len(looks), len(self._corpus.docs)
        counts, totals = (sum_by(visits.search, visits.doc, amounts, shape) for amounts in (1, visits.relevance))
        for rows in spans(np.diff(weightiest.indptr)):
            searches = weightiest[rows]
            visited = counts[searches.indices]
            means = refill(visited, aligned(visited, totals[searches.indices]).data / visited.data)
            ratings = aligned(visited + looks[searches.indices], means)
            parts = {
                Topic.RATINGS: run_together(refill(searches, 1, np.arange(searches.nnz)), ratings),
                Topic.SEARCHES: refill(searches, 1, np.diff(ratings.indptr)),
            }
            yield from packed([f"{TOPIC}{topic}" for topic in topics[rows]], topics[rows], parts).items()


@dataclass(frozen=True)
class _Docs:
    """One task's documents, with all their visits. In those, the documents are numbered from 0."""

    keys: list[str]
    numbers: Array
    visits: WeighedVisits
    unified: Matrix  # The visits' rows of `Utwi.visits`.
    cells: Matrix  # `Utwi.tasks`.
    queries: Matrix
    expected: list[Matrix]  # See `_expected_by_query`.
    parts: dict[Doc, Any]  # Those that are ready.

    def records(self) -> dict[str, bytes]:
        visits, weight = self.visits, self.visits.query_votes * self.visits.faded

        def sums(columns: Array, amounts: Array) -> Matrix:
            return sum_by(visits.doc, columns, amounts, (len(self.keys), self.queries.shape[0]))

        # A record keeps the queries that say most about its document.
        visited, expected = sums(visits.query, weight), total(self.expected)
        known = visited + expected
        queries = top_k(aligned(visited, known), QUERIES) + top_k(known - aligned(visited, known), PASSED_OVER)
        useful = aligned(queries, sums(visits.query, weight * visits.usefulness))
        task, votes = np.where(visits.task == NO_TASK, -1, visits.task), visits.votes * visits.faded * visits.usefulness
        parts = self.parts | {
            Doc.UTWI: top_k(document_cells(visits, self.unified, self.cells, len(self.keys)), CELLS),
            Doc.QUERY_TERMS: run_together(useful, self.queries),
            Doc.QUERY_USEFUL: refill(useful, useful.data, np.diff(self.queries.indptr)[useful.indices]),
            Doc.QUERY_VISITS: aligned(queries, visited),
            Doc.QUERY_EXPECTED: aligned(queries, expected),
            Doc.TASKS: top_k(sum_by(visits.doc, task, votes, (len(self.keys), ANY_WIDTH)), TOPICS),
        }
        return packed(self.keys, self.numbers, parts)


def _expected(looks: Matrix, searches: Matrix, docs: Array) -> Matrix:
    per_look = searches.data / np.maximum(looks.sum(axis=1), 1)[row_of_entries(searches)]
    return (looks.T.tocsr()[docs] @ refill(searches, per_look)).sorted_indices()


def _whole_rows(values: Array) -> Matrix:
    """The rows that hold anything, with their zeros kept so that entries can be read by place."""
    held, width = values.any(axis=1), values.shape[1]
    offsets = np.concatenate(([0], np.cumsum(held * width)))
    return csr_array((values[held].ravel(), np.tile(np.arange(width), held.sum()), offsets), values.shape)
