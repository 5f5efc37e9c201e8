"""From feedback to the records that ranking reads. `ranking.records` says what each part holds."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from reranker.core.history import LOOKED_AT
from reranker.fuzzy.engine import Controller
from reranker.ranking.records import (
    PERSON,
    TERM,
    TOPIC,
    USEFUL_DOCS,
    Doc,
    Person,
    Term,
    Topic,
    find_key,
)
from reranker.ranking.tasks import NO_TASK
from reranker.training.feedback import Feedback
from reranker.training.packing import Listings, Packed
from reranker.training.position import examination
from reranker.training.profiles import Profiles
from reranker.training.sparse import (
    Array,
    Matrix,
    aligned,
    group_numbers,
    heaviest,
    heaviest_of_product,
    in_blocks,
    refill,
    row_lengths,
    row_of_entries,
    run_together,
    shares,
    tally,
    unit_rows,
    values_at,
    widened,
)
from reranker.training.topics import learn_topics
from reranker.training.utwi import TermRows, learn_utwi
from reranker.training.weights import LATELY_DAYS, LEAST_PEOPLE, fading

# How many entries a part keeps. These bound the size of a record, and so the time of a request.
QUERIES, TOPICS, TERMS, CELLS, RECALLED, DOCS, SEARCHES = 32, 12, 48, 64, 24, 128, 50
OWN_DOCS = 2_048  # Far more, since a request only looks up its hits in them.
PASSED_OVER = 4  # A document is shown far more often than it is opened. One entry in so many may be for that alone.


class Tallies:
    """Who found what useful, for which queries and in which topics."""

    def __init__(self, feedback: Feedback, profiles: Profiles, controller: Controller, half_life_days: float) -> None:
        self.feedback, self.visits, self.corpus, self.profiles = feedback, feedback.visits, feedback.corpus, profiles
        self._fading = fading(self.visits.time, half_life_days)
        self.weight = feedback.votes * self._fading
        self.useful = self.weight * feedback.relevance
        self._query_weight = feedback.query_votes * self._fading
        self.utwi = learn_utwi(feedback, TermRows.of(feedback, profiles), controller)
        self.queries = unit_rows(refill(self.corpus.queries, profiles.idf[self.corpus.queries.indices]))
        self.topic = learn_topics(feedback, self.queries)
        self.topic_count = self.topic.max(initial=len(feedback.log.tasks)) + 1
        # Li's topics are tasks where there are any.
        self.recommender = np.where(self.visits.task == NO_TASK, self.topic, self.visits.task)
        self.topic_lengths = row_lengths(self._by_doc(self.recommender, self.useful, self.topic_count).T.tocsr())

    def records(self) -> Mapping[str, bytes]:
        return ChainMap(self._docs(), self._terms(), self._people(), self._topics())  # type: ignore[arg-type]

    def _docs(self) -> Packed:
        corpus, query = self.corpus, self.feedback.query
        query_useful, query_visits, query_expected = self._by(query, self.queries.shape[0], QUERIES, self._query_weight)
        topics = self._by(self.topic, self.topic_count, TOPICS, self.weight)
        task = np.where(self.visits.task == NO_TASK, -1, self.visits.task)
        tasks = self._by(task, self.topic_count, TOPICS, self.weight)
        either = refill(topics[0], 1) + refill(tasks[0], 1)
        topic_useful, topic_visits, topic_expected = (
            aligned(either, a + b) for a, b in zip(topics, tasks, strict=True)
        )
        everyone = np.zeros_like(query)
        totals = *self._by(everyone, 1, 1, self.weight), self._by_doc(everyone, self._useful_lately, 1)
        term_counts = np.diff(self.queries.indptr)[query_useful.indices]
        parts = {
            Doc.TITLE: corpus.titles,
            Doc.CONTENT: corpus.content,
            Doc.LENGTH: _whole_rows(corpus.lengths[:, None]),
            Doc.PROFILE: heaviest(self.profiles.doc, TERMS),
            Doc.UTWI: heaviest(self.utwi.docs, CELLS),
            Doc.TOTALS: _whole_rows(np.hstack([total.toarray() for total in totals])),
            Doc.QUERY_TERMS: run_together(query_useful, self.queries),
            Doc.QUERY_USEFUL: refill(query_useful, query_useful.data, term_counts),
            Doc.QUERY_VISITS: query_visits,
            Doc.QUERY_EXPECTED: query_expected,
            Doc.TOPIC_USEFUL: topic_useful,
            Doc.TOPIC_VISITS: topic_visits,
            Doc.TOPIC_EXPECTED: topic_expected,
            Doc.SUBJECT: tally(np.arange(len(corpus.docs)), corpus.subjects, 1, (len(corpus.docs),) * 2),
            Doc.AUTHORS: corpus.authors,
        }
        return Packed("", corpus.docs, parts)

    def _terms(self) -> Packed:
        tasks = self.utwi.tasks
        task_weights = values_at(self.profiles.task, tasks.indices, row_of_entries(tasks))
        # A task that few have used is never inferred, since the reply would name it.
        shared = np.where(self.feedback.shared_tasks[self.visits.task], self.visits.task, -1)
        in_tasks = tally(self.feedback.query, shared, self.weight, (self.queries.shape[0], tasks.shape[1]))
        asked = tally(self.topic, self.feedback.query, self.weight, (self.topic_count, self.queries.shape[0]))
        parts = {
            Term.IDF: _whole_rows(np.column_stack([self.corpus.idf, self.profiles.idf])),
            Term.TASKS: tasks,
            Term.CELLS: refill(tasks, task_weights, np.arange(tasks.nnz)),
            Term.TASK_SHARES: heaviest(shares(self.queries.T.tocsr() @ in_tasks), TOPICS),
            Term.TOPICS: heaviest(unit_rows(asked @ self.queries).T, DOCS),
            Term.CONTENT: self._content_of(self._term_docs),
        }
        return Packed(TERM, self.corpus.terms, parts)

    def _people(self) -> Packed:
        weight = self.feedback.own_votes * self._fading
        useful = weight * self.feedback.relevance
        docs = heaviest(self._by_doc(self.visits.user, useful, len(self.corpus.people)).T, OWN_DOCS)
        finds = tally(
            self.visits.user,
            find_key(self.visits.doc.astype(np.int64), self.feedback.query),
            useful,
            (docs.shape[0], 2**31),
        )
        tasks = tally(self.visits.user, self.visits.task, weight, (docs.shape[0], len(self.feedback.log.tasks)))
        parts = {
            Person.PROFILE: heaviest(self.profiles.user, DOCS),
            Person.DOCS: docs,
            Person.FINDS: heaviest(finds, OWN_DOCS),
            Person.CONTENT: self._content_of(heaviest(docs, DOCS)),
            Person.TASKS: heaviest(shares(tasks, slack=2), TOPICS),
        }
        return Packed(PERSON, self.corpus.people, parts)

    def _topics(self) -> Packed:
        """Li's ratings: a document that was shown and not found useful rates 0."""
        visits, shown = self.visits, widened(self.feedback.log.shown, len(self.corpus.docs))
        _, first = np.unique(visits.search, return_index=True)
        shape = self.topic_count, shown.shape[0]
        searches = heaviest(tally(self.recommender[first], visits.search[first], self.weight[first], shape), SEARCHES)
        counts, totals = (
            tally(visits.search, visits.doc, amounts, shown.shape)[searches.indices]
            for amounts in (1, self.feedback.relevance)
        )
        means = refill(counts, aligned(counts, totals).data / counts.data)
        ratings = aligned(counts + shown[searches.indices], means)
        parts = {
            Topic.RATINGS: run_together(refill(searches, 1, np.arange(searches.nnz)), ratings),
            Topic.SEARCHES: refill(searches, 1, np.diff(ratings.indptr)),
        }
        return Packed(TOPIC, [str(topic) for topic in range(self.topic_count)], parts)

    def useful_docs(self) -> Listings:
        """For bringing in what several colleagues found useful and the text match missed."""
        trusted, terms = self.feedback.only(self.feedback.trusted), self.corpus.terms
        reading = group_numbers(trusted.visits.source, trusted.visits.doc)
        _, first = np.unique(reading, return_index=True)
        asked = tally(reading, trusted.query, 1, (len(first), self.queries.shape[0])) @ self.corpus.queries
        read = tally(np.arange(len(first)), trusted.visits.doc[first], 1, (len(first), len(self.corpus.docs)))
        people = aligned(self._term_docs, (refill(asked, 1).T @ read).tocsr())
        backed = refill(self._term_docs, self._term_docs.data * (people.data >= LEAST_PEOPLE))
        return Listings(USEFUL_DOCS, terms, self.corpus.docs, [heaviest(backed, RECALLED)])

    @cached_property
    def _term_docs(self) -> Matrix:
        useful = self._query_weight * self.feedback.relevance
        found = self._by_doc(self.feedback.query, useful, self.queries.shape[0])
        return heaviest_of_product(self.queries.T.tocsr(), found.T.tocsr(), DOCS)

    @cached_property
    def _useful_lately(self) -> Array:
        useful: Array = self.feedback.votes * self.feedback.relevance * fading(self.visits.time, LATELY_DAYS)
        return useful

    def _by_doc(self, group: Array, amounts: Array, groups: int) -> Matrix:
        return tally(self.visits.doc, group, amounts, (len(self.corpus.docs), groups))

    def _by(self, group: Array, groups: int, kept: int, weight: Array) -> list[Matrix]:
        """For each document, the useful, actual and expected visits of the groups that say most about it."""
        shown, search = self.feedback.log.shown, self.visits.search
        looks = np.cumsum(examination(np.arange(1, LOOKED_AT + 1), self.feedback.steepness))  # In a list so long.
        per_look = weight * self.feedback.mean_relevance / looks[np.diff(shown.indptr)[search] - 1]
        searches = tally(search, group, per_look, (shown.shape[0], groups))

        def block(useful: Matrix, visits: Matrix, positions: Matrix) -> list[Matrix]:
            expected = refill(positions, examination(positions.data, self.feedback.steepness)) @ searches
            known = visits + expected
            pattern = heaviest(aligned(visits, known), kept)
            pattern += heaviest(known - aligned(visits, known), -(-kept // PASSED_OVER))
            return [aligned(pattern, amounts) for amounts in (useful, visits, expected)]

        amounts = (self._by_doc(group, each, groups) for each in (weight * self.feedback.relevance, weight))
        return in_blocks(block, *amounts, self._positions)

    @cached_property
    def _positions(self) -> Matrix:
        """Document by search: where it was shown."""
        return widened(self.feedback.log.shown, len(self.corpus.docs)).T.tocsr()

    def _content_of(self, docs: Matrix) -> Matrix:
        return unit_rows(heaviest_of_product(docs, self.corpus.content, TERMS), slack=0.5)


def _whole_rows(values: Array) -> Matrix:
    """The rows that hold anything, with their zeros kept so that entries can be read by place."""
    held, width = values.any(axis=1), values.shape[1]
    offsets = np.concatenate(([0], np.cumsum(held * width)))
    return csr_array(
        (values[held].ravel().astype(np.float32), np.tile(np.arange(width), held.sum()), offsets), values.shape
    )
