"""The records of documents, terms and topics. `ranking.records` says what each part holds."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from reranker.fuzzy.engine import Controller
from reranker.ranking.records import (
    RELATED,
    TERM,
    TOPIC,
    USEFUL_DOCS,
    Doc,
    Term,
    Topic,
    Total,
)
from reranker.ranking.tasks import NO_TASK
from reranker.training.appeal import appeal_by_text, learn_appeal
from reranker.training.dataset import Dataset
from reranker.training.packing import Listings, Packed, byte_part, dense_part
from reranker.training.people import People
from reranker.training.position import look_chances
from reranker.training.profiles import Profiles
from reranker.training.readings import Readings
from reranker.training.sparse import (
    Array,
    Matrix,
    aligned,
    group_numbers,
    in_blocks,
    refill,
    row_lengths,
    row_of_entries,
    run_together,
    shares,
    sum_by,
    top_k,
    top_k_of_product,
    unit_rows,
    values_at,
    widened,
)
from reranker.training.taste import learn_taste, related_documents
from reranker.training.topics import learn_topics
from reranker.training.utwi import TermRows, learn_utwi
from reranker.training.weights import LATELY_DAYS, LEAST_PEOPLE, fading

# How many entries a part keeps. These bound the size of a record, and so the time of a request.
QUERIES, TOPICS, TERMS, CELLS, RECALLED, DOCS, SEARCHES = 32, 12, 48, 64, 24, 128, 50
STILL_ON = 0.65  # What is left of a visit, as a sign of demand, after each document that its reader goes on to.
PASSED_OVER = 8  # Further queries, for which a document was shown and never opened.


class Counts:
    """What a set of visits adds up to, ready to be packed into records."""

    def __init__(self, dataset: Dataset, profiles: Profiles, controller: Controller, half_life_days: float) -> None:
        self.dataset, self.visits, self.corpus, self.profiles = dataset, dataset.visits, dataset.corpus, profiles
        faded = fading(self.visits.time, half_life_days)
        self.weight, self._query_weight = dataset.votes * faded, dataset.query_votes * faded
        self.useful = self.weight * dataset.usefulness
        self.utwi = learn_utwi(dataset, TermRows.of(dataset, profiles), controller)
        self.queries = unit_rows(refill(self.corpus.queries, profiles.idf[self.corpus.queries.indices]))
        topic = learn_topics(dataset, self.queries)
        self.topic_count = topic.max(initial=len(dataset.log.tasks)) + 1
        # Li's topics are tasks where there are any.
        self.topic = np.where(self.visits.task == NO_TASK, topic, self.visits.task)
        self._in_topics = self._by_doc(self.topic, self.weight * dataset.relevance, self.topic_count)
        self.topic_lengths = row_lengths(self._in_topics.T.tocsr())
        self._readings = Readings.of(dataset)
        self._looks = look_chances(widened(dataset.log.shown, len(self.corpus.docs)), dataset.position_bias)
        votes = self.useful / max(dataset.mean_relevance, 0.1)
        self._appeal, self._expected = learn_appeal(self._looks, self.visits.doc, self.visits.search, votes)
        self._faded = faded

    def records(self, with_related: bool = False) -> Mapping[str, bytes]:
        """All that scoring reads. Taste comes first, so that its large arrays are gone before documents are packed."""
        taste, docs = learn_taste(self._readings, self.corpus.text), self.corpus.docs
        people = People(self.dataset, self._readings, taste, self._looks, self._appeal, self._faded)
        records: list[Mapping[str, bytes]] = [people.users(self.profiles.user), people.groups(), people.tasks()]
        if with_related:
            records.append(Listings(RELATED, docs, docs, [related_documents(taste, self._readings, self._lately)]))
        affinity = people.everyones_affinity()
        parts = {
            Doc.NEIGHBOURS: taste.neighbours,
            Doc.TASTE: dense_part(taste.vectors),
            Doc.COVISITS: dense_part(taste.covisits),
        }
        del taste, people
        return ChainMap(self._docs(parts, affinity), self._terms(), *records, self._topics())  # type: ignore[arg-type]

    def _docs(self, parts: dict[Doc, Matrix], affinity: Array) -> Packed:
        corpus, tasks = self.corpus, len(self.dataset.log.tasks)
        query_useful, query_visits, query_expected = self._by_query()
        totals = {
            Total.LENGTH: corpus.lengths,
            Total.USEFUL: np.bincount(self.visits.doc, self.useful, len(corpus.docs)),
            Total.EXPECTED: self._expected * self.dataset.mean_relevance,
            Total.APPEAL: np.log(self._appeal),
            Total.TEXT_APPEAL: appeal_by_text(self._appeal, self._expected, corpus.text),
            Total.LATELY: self._lately,
            Total.FIELDS: affinity,
        }
        term_counts = np.diff(self.queries.indptr)[query_useful.indices]
        task = np.where(self.visits.task == NO_TASK, -1, self.visits.task)
        parts |= {
            Doc.TITLE: corpus.titles,
            Doc.WORDS: byte_part(corpus.words),
            Doc.CONTENT: corpus.content,
            Doc.FIELDS: corpus.facets,
            Doc.TOTALS: _whole_rows(np.column_stack([totals[total] for total in Total])),
            Doc.PROFILE: top_k(self.profiles.doc, TERMS),
            Doc.UTWI: top_k(self.utwi.docs, CELLS),
            Doc.QUERY_TERMS: run_together(query_useful, self.queries),
            Doc.QUERY_USEFUL: refill(query_useful, query_useful.data, term_counts),
            Doc.QUERY_VISITS: query_visits,
            Doc.QUERY_EXPECTED: query_expected,
            Doc.TASKS: top_k(self._by_doc(task, self.useful, tasks), TOPICS),
            Doc.TOPICS: top_k(self._in_topics, TOPICS),
            Doc.SUBJECT: sum_by(np.arange(len(corpus.docs)), corpus.subjects, 1, (len(corpus.docs),) * 2),
            Doc.AUTHORS: corpus.authors,
        }
        return Packed("", corpus.docs, parts)

    def _terms(self) -> Packed:
        tasks = self.utwi.tasks
        task_weights = values_at(self.profiles.task, tasks.indices, row_of_entries(tasks))
        # A task that few have used is never inferred, since the reply would name it.
        shared = np.where(self.dataset.shared_tasks[self.visits.task], self.visits.task, -1)
        in_tasks = sum_by(self.dataset.query, shared, self.weight, (self.queries.shape[0], tasks.shape[1]))
        parts = {
            Term.IDF: _whole_rows(np.column_stack([self.corpus.idf, self.profiles.idf])),
            Term.TASKS: tasks,
            Term.CELLS: refill(tasks, task_weights, np.arange(tasks.nnz)),
            Term.TASK_SHARES: top_k(shares(self.queries.T.tocsr() @ in_tasks), TOPICS),
        }
        return Packed(TERM, self.corpus.terms, parts)

    def _topics(self) -> Packed:
        """Li's ratings: a document that was shown and not found useful rates 0."""
        visits, shown = self.visits, widened(self.dataset.log.shown, len(self.corpus.docs))
        _, first = np.unique(visits.search, return_index=True)
        shape = self.topic_count, shown.shape[0]
        searches = top_k(sum_by(self.topic[first], visits.search[first], self.weight[first], shape), SEARCHES)
        counts, totals = (
            sum_by(visits.search, visits.doc, amounts, shown.shape)[searches.indices]
            for amounts in (1, self.dataset.relevance)
        )
        means = refill(counts, aligned(counts, totals).data / counts.data)
        ratings = aligned(counts + shown[searches.indices], means)
        parts = {
            Topic.RATINGS: run_together(refill(searches, 1, np.arange(searches.nnz)), ratings),
            Topic.SEARCHES: refill(searches, 1, np.diff(ratings.indptr)),
        }
        return Packed(TOPIC, [str(topic) for topic in range(self.topic_count)], parts)

    def useful_docs(self) -> Listings:
        """For each term, the documents that several people found useful, to add to hits that lack them."""
        trusted, terms = self.dataset.only(self.dataset.trusted), self.corpus.terms
        reading = group_numbers(trusted.visits.source, trusted.visits.doc)
        _, first = np.unique(reading, return_index=True)
        asked = sum_by(reading, trusted.query, 1, (len(first), self.queries.shape[0])) @ self.corpus.queries
        read = sum_by(np.arange(len(first)), trusted.visits.doc[first], 1, (len(first), len(self.corpus.docs)))
        people = aligned(self._term_docs, (refill(asked, 1).T @ read).tocsr())
        backed = refill(self._term_docs, self._term_docs.data * (people.data >= LEAST_PEOPLE))
        return Listings(USEFUL_DOCS, terms, self.corpus.docs, [top_k(backed, RECALLED)])

    @cached_property
    def _term_docs(self) -> Matrix:
        useful = self._query_weight * self.dataset.usefulness
        found = self._by_doc(self.dataset.query, useful, self.queries.shape[0])
        return top_k_of_product(self.queries.T.tocsr(), found.T.tocsr(), DOCS)

    @cached_property
    def _lately(self) -> Array:
        """By document: the demand for it now."""
        readings = self._readings
        faded = fading(self.visits.time, LATELY_DAYS)[readings.visit] * STILL_ON**readings.since
        return np.bincount(readings.doc, self.dataset.mean_relevance * readings.vote * faded, len(self.corpus.docs))

    def _by_doc(self, group: Array, amounts: Array, groups: int) -> Matrix:
        return sum_by(self.visits.doc, group, amounts, (len(self.corpus.docs), groups))

    def _by_query(self) -> list[Matrix]:
        """For each document, the useful, actual and expected visits of the queries that say most about it."""
        dataset, weight, search, queries = self.dataset, self._query_weight, self.visits.search, self.queries.shape[0]
        per_look = weight * dataset.mean_relevance / np.maximum(self._looks.sum(axis=1), 1)[search]
        searches = sum_by(search, dataset.query, per_look, (self._looks.shape[0], queries))

        def block(useful: Matrix, visits: Matrix, looks: Matrix) -> list[Matrix]:
            expected = looks @ searches
            known = visits + expected
            pattern = top_k(aligned(visits, known), QUERIES)
            pattern += top_k(known - aligned(visits, known), PASSED_OVER)
            return [aligned(pattern, amounts) for amounts in (useful, visits, expected)]

        amounts = (self._by_doc(dataset.query, each, queries) for each in (weight * dataset.usefulness, weight))
        return in_blocks(block, *amounts, self._looks.T.tocsr())


def _whole_rows(values: Array) -> Matrix:
    """The rows that hold anything, with their zeros kept so that entries can be read by place."""
    held, width = values.any(axis=1), values.shape[1]
    offsets = np.concatenate(([0], np.cumsum(held * width)))
    return csr_array(
        (values[held].ravel().astype(np.float32), np.tile(np.arange(width), held.sum()), offsets), values.shape
    )
