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
    TERM_PEOPLE,
    TOPIC,
    USEFUL_DOCS,
    Doc,
    Person,
    Term,
    TermPeople,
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
from reranker.training.weights import DAY, fading

# How many entries a part keeps. These bound the size of a record, and so the time of a request.
QUERIES, TOPICS, TERMS, CELLS, PEOPLE, DOCS, SEARCHES = 32, 12, 48, 64, 24, 128, 50
OWN_DOCS = 2_048  # Far more, since a request only looks up its hits in them.
PASSED_OVER = 4  # A document is shown far more often than it is opened. One entry in so many may be for that alone.
LATELY_DAYS = 45  # The half-life of what is in demand, and of who is active.


class Tallies:
    """Who found what useful, for which queries and in which topics."""

    def __init__(self, feedback: Feedback, profiles: Profiles, controller: Controller, half_life_days: float) -> None:
        self.feedback, self.visits, self.corpus, self.profiles = feedback, feedback.visits, feedback.corpus, profiles
        self.weight = feedback.discount * fading(self.visits.time, half_life_days)
        self.useful = self.weight * feedback.relevance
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
        query_useful, query_visits, query_expected = self._by(query, self.queries.shape[0], QUERIES)
        topics = self._by(self.topic, self.topic_count, TOPICS)
        tasks = self._by(np.where(self.visits.task == NO_TASK, -1, self.visits.task), self.topic_count, TOPICS)
        either = refill(topics[0], 1) + refill(tasks[0], 1)
        topic_useful, topic_visits, topic_expected = (
            aligned(either, a + b) for a, b in zip(topics, tasks, strict=True)
        )
        everyone = np.zeros_like(query)
        totals = *self._by(everyone, 1, 1), self._by_doc(everyone, self._useful_lately, 1)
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
            Doc.READERS: heaviest(self._readers(), PEOPLE),
            Doc.AUTHORS: corpus.authors,
        }
        return Packed("", corpus.docs, parts)

    def _terms(self) -> Packed:
        tasks = self.utwi.tasks
        task_weights = values_at(self.profiles.task, tasks.indices, row_of_entries(tasks))
        in_tasks = tally(self.feedback.query, self.visits.task, self.weight, (self.queries.shape[0], tasks.shape[1]))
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
        docs = heaviest(self._by_doc(self.visits.user, self.useful, len(self.corpus.people)).T, OWN_DOCS)
        finds = tally(
            self.visits.user,
            find_key(self.visits.doc.astype(np.int64), self.feedback.query),
            self.useful,
            (docs.shape[0], 2**31),
        )
        tasks = tally(self.visits.user, self.visits.task, self.weight, (docs.shape[0], len(self.feedback.log.tasks)))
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

    def term_people(self) -> Packed:
        """For the query → task → people tree."""
        tasks, people = self.utwi.tasks, heaviest(self.utwi.people, PEOPLE)
        cell = row_of_entries(people)
        cells = refill(tasks, 1, np.arange(tasks.nnz))
        parts = {
            TermPeople.TASKS: run_together(cells, refill(people, tasks.data[cell], tasks.indices[cell])),
            TermPeople.PEOPLE: run_together(cells, people),
        }
        return Packed(TERM_PEOPLE, self.corpus.terms, parts)

    def useful_docs(self) -> Listings:
        """For bringing in what colleagues found useful and the text match missed."""
        return Listings(USEFUL_DOCS, self.corpus.terms, self.corpus.docs, [heaviest(self._term_docs, PEOPLE)])

    def standing(self) -> Array:
        """Of each person, up to 1. Those who are active are likelier to answer, and one who reads all says less."""
        visits, places = self.visits, len(self.corpus.people) + 1  # The first is for the anonymous.
        activity = np.bincount(visits.user + 1, self._useful_lately, places)
        breadth = np.bincount(visits.user + 1, self.feedback.discount * self.feedback.relevance, places)
        last_seen = np.zeros(places)
        np.maximum.at(last_seen, visits.user + 1, visits.time)
        days_away = (last_seen.max() - last_seen) / DAY
        standing: Array = ((activity + 0.5) ** 0.5 / (breadth + 1) ** 0.3 / (days_away + 1) ** 0.15)[1:]
        return standing / float(standing.max(initial=1e-9))

    @cached_property
    def _term_docs(self) -> Matrix:
        found = self._by_doc(self.feedback.query, self.useful, self.queries.shape[0])
        return heaviest_of_product(self.queries.T.tocsr(), found.T.tocsr(), DOCS)

    @cached_property
    def _useful_lately(self) -> Array:
        useful: Array = self.feedback.discount * self.feedback.relevance * fading(self.visits.time, LATELY_DAYS)
        return useful

    def _by_doc(self, group: Array, amounts: Array, groups: int) -> Matrix:
        return tally(self.visits.doc, group, amounts, (len(self.corpus.docs), groups))

    def _by(self, group: Array, groups: int, kept: int) -> list[Matrix]:
        """For each document, the useful, actual and expected visits of the groups that say most about it."""
        shown, search = self.feedback.log.shown, self.visits.search
        looks = np.cumsum(examination(np.arange(1, LOOKED_AT + 1), self.feedback.steepness))  # In a list so long.
        per_look = self.weight * self.feedback.mean_relevance / looks[np.diff(shown.indptr)[search] - 1]
        searches = tally(search, group, per_look, (shown.shape[0], groups))

        def block(useful: Matrix, visits: Matrix, positions: Matrix) -> list[Matrix]:
            expected = refill(positions, examination(positions.data, self.feedback.steepness)) @ searches
            known = visits + expected
            pattern = heaviest(aligned(visits, known), kept)
            pattern += heaviest(known - aligned(visits, known), -(-kept // PASSED_OVER))
            return [aligned(pattern, amounts) for amounts in (useful, visits, expected)]

        amounts = (self._by_doc(group, each, groups) for each in (self.useful, self.weight))
        return in_blocks(block, *amounts, self._positions)

    @cached_property
    def _positions(self) -> Matrix:
        """Document by search: where it was shown."""
        return widened(self.feedback.log.shown, len(self.corpus.docs)).T.tocsr()

    def _readers(self) -> Matrix:
        readers = self._by_doc(self.visits.user, self.useful, len(self.corpus.people))
        return refill(readers, np.minimum(readers.data, 1))

    def _content_of(self, docs: Matrix) -> Matrix:
        return unit_rows(heaviest_of_product(docs, self.corpus.content, TERMS), slack=0.5)


def _whole_rows(values: Array) -> Matrix:
    """The rows that hold anything, with their zeros kept so that entries can be read by place."""
    held, width = values.any(axis=1), values.shape[1]
    offsets = np.concatenate(([0], np.cumsum(held * width)))
    return csr_array(
        (values[held].ravel().astype(np.float32), np.tile(np.arange(width), held.sum()), offsets), values.shape
    )
