"""The documents and queries as matrices over one vocabulary."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from reranker.core.documents import Document
from reranker.core.settings import Settings
from reranker.core.text import Analyser, words
from reranker.ranking.knowledge import values_of
from reranker.ranking.query import query_terms
from reranker.training.fields import facets_of
from reranker.training.log import Log, numbering
from reranker.training.packing import bloom_filters
from reranker.training.sparse import Array, Matrix, from_lists, refill, sum_by, top_k, unit_rows
from reranker.training.subjects import learn_subjects
from reranker.training.weights import LEAST_PEOPLE

CONTENT_TERMS, TEXT_TERMS, FILTERED_TERMS = 24, 64, 100  # Of a document's weightiest.
LARGE = 300_000  # From so many documents, the short vectors stand in for the long ones, to save memory.
TITLE_LENGTH = 200
BODY_LENGTH = 5_000  # Characters. What a document is about shows well before its end.
COMPLETED_PHRASES = 10_000


@dataclass(frozen=True)
class Corpus:
    """The log's documents, people and queries keep their numbers. Other documents, and authors, come after."""

    docs: list[str]
    people: list[str]
    terms: list[str]
    idf: Array
    lengths: Array  # As a logarithm, less the mean. A document that the engine lacks is of the mean length.
    titles: Matrix
    words: Array  # A Bloom filter for each document.
    text: Matrix  # By tf-idf, with unit length.
    content: Matrix  # The same, cut short enough to compare in a request.
    facets: Matrix
    authors: Matrix
    subjects: Array  # Of each document.
    metadata: dict[int, dict[str, Any]]
    completions: dict[str, str]
    queries: Matrix  # How often each term occurs in each distinct bag of terms.
    bag: Array  # The row of `queries` for each of the log's queries.

    @classmethod
    def of(cls, log: Log, documents: Iterable[tuple[str, Document]], settings: Settings) -> "Corpus":
        analyser = Analyser(settings.language)
        docs, people, terms = numbering(*log.docs), numbering(*log.users), numbering()
        rows, titles, texts, authors, metadata = array("q"), _Lists(), _Lists(), _Lists(), {}
        categories = [field for field, kind in settings.metadata.items() if kind == "category"]
        for key, document in documents:
            rows.append(docs[key])
            title = analyser(_text(document.get("title"))[:TITLE_LENGTH])
            labels = [f"{field}={value}" for field in categories for value in values_of(document.get(field))]
            titles.append(map(terms.__getitem__, title))
            texts.append(map(terms.__getitem__, title + analyser(_text(document.get("body"))[:BODY_LENGTH]) + labels))
            authors.append(people[name] for name in values_of(document.get("author")) if isinstance(name, str))
            if values := {field: document[field] for field in settings.metadata if values_of(document.get(field))}:
                metadata[rows[-1]] = values

        completions = _completions(log, analyser, set(terms) or {t for query in log.queries for t in analyser(query)})
        bags = numbering()
        bag = [bags[tuple(sorted(query_terms(query, analyser, completions)))] for query in log.queries]
        queries = _Lists()
        for each in bags:
            queries.append(map(terms.__getitem__, each))

        placed = sum_by(np.array(rows), np.arange(len(rows)), 1, (len(docs), len(rows)))
        counts = placed @ texts.matrix(len(terms))
        idf = np.log((len(rows) + 2) / (np.bincount(counts.indices, minlength=len(terms)) + 1))
        weights = refill(counts, (1 + np.log(counts.data)) * idf[counts.indices])
        lengths = np.log1p(counts.sum(axis=1))
        shared = _shared(weights)
        content = unit_rows(top_k(shared, CONTENT_TERMS))
        return cls(
            list(docs),
            list(people),
            list(terms),
            idf,
            np.where(lengths > 0, lengths - lengths.sum() / max(1, np.count_nonzero(lengths)), 0),
            refill((placed @ titles.matrix(len(terms))).sorted_indices(), 1),
            bloom_filters(top_k(weights, FILTERED_TERMS)),
            unit_rows(top_k(shared, TEXT_TERMS)) if len(docs) < LARGE else content,
            content,
            facets_of(metadata, settings.metadata, len(docs)),
            placed @ authors.matrix(len(people)),
            learn_subjects(weights, list(docs), list(terms)),
            metadata,
            completions,
            queries.matrix(len(terms)),
            np.array(bag, np.int64),
        )


class _Lists:
    def __init__(self) -> None:
        self._items, self._ends = array("i"), array("q", [0])

    def append(self, numbers: Iterable[int]) -> None:
        self._items.extend(numbers)
        self._ends.append(len(self._items))

    def matrix(self, width: int) -> Matrix:
        return from_lists(np.diff(self._ends), self._items, width)


def _text(field: Any) -> str:
    return field if isinstance(field, str) else " ".join(map(str, values_of(field)))


def _shared(weights: Matrix) -> Matrix:
    """A term that only one document has makes it like no other, so it is not worth a place in a short vector."""
    documents = np.bincount(weights.indices, minlength=weights.shape[1])
    return refill(weights, weights.data * (documents[weights.indices] > 1))


def _completions(log: Log, analyser: Analyser, vocabulary: set[str]) -> dict[str, str]:
    """For the start of each often asked word, alone and after the word before it, the likeliest whole word.

    A completion shows in explanations, so it must be a phrase that several people have typed.
    """

    def is_word(text: str) -> bool:
        return all(term in vocabulary for term in analyser.word_terms(text))

    source = log.visits.source
    typists = top_k(sum_by(log.visits.query, source, 1, (len(log.queries), source.max(initial=0) + 1)), LEAST_PEOPLE)
    counts: Counter[tuple[str, str]] = Counter()
    people: dict[tuple[str, str], set[int]] = defaultdict(set)
    for query, (first, last) in zip(log.queries, pairwise(typists.indptr.tolist()), strict=True):
        typed, own = words(query), typists.indices[first:last].tolist()
        for phrase in *pairwise(typed), *(("", word) for word in typed):
            counts[phrase] += 1
            if len(people[phrase]) < LEAST_PEOPLE:
                people[phrase].update(own)
    asked = Counter({phrase: count for phrase, count in counts.items() if len(people[phrase]) >= LEAST_PEOPLE})

    completions: dict[str, str] = {}
    for (before, word), _ in asked.most_common(COMPLETED_PHRASES):
        if len(analyser.word_terms(word)) == 1 and is_word(word):
            for start in (word[:length] for length in range(1 if before else 3, min(len(word), 16))):
                # A start that is a word itself stays one, unless it is so short that the word before says more.
                if not is_word(start) or (len(start) <= 2 and not start.isdigit() and (before, start) not in asked):
                    completions.setdefault(f"{before} {start}".lstrip(), word)
    return completions
