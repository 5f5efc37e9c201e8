"""The documents and queries as matrices over one vocabulary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from reranker.core.batches import batched
from reranker.core.documents import Document
from reranker.core.garbage import no_garbage_collection
from reranker.core.settings import FieldKind, Settings
from reranker.core.text import Analyser
from reranker.ranking.knowledge import values_of
from reranker.training.completions import analyse_queries
from reranker.training.fields import Field, facets_of
from reranker.training.jobs import Jobs, Kept
from reranker.training.log import Log
from reranker.training.packing import bloom_filters
from reranker.training.sparse import (
    ANY_WIDTH,
    Array,
    Matrix,
    Numbering,
    compact,
    counted,
    refill,
    sum_by,
    top_k,
    unit_rows,
    widened,
)
from reranker.training.subjects import learn_subjects
from reranker.training.tables import Blocks, even_spans
from reranker.training.weights import LEAST_PEOPLE

CONTENT_TERMS, TEXT_TERMS, FILTERED_TERMS = 24, 64, 100  # Of a document's weightiest.
LARGE = 300_000  # From so many documents, the short vectors stand in for the long ones, to save time.
TITLE_LENGTH = 200
BODY_LENGTH = 5_000  # Characters. What a document is about shows well before its end.
BATCH = 5_000  # Documents that one task analyses.

_analyser = cache(Analyser)  # It remembers the stems from a worker's earlier tasks.


@dataclass(frozen=True)
class Corpus:
    """The log's documents, people and queries keep their numbers. Other documents, and authors, come after."""

    docs: Array
    people: list[str]
    terms: list[str]
    idf: Array
    lengths: Array  # As a logarithm, less the mean. A document that the engine lacks is of the mean length.
    titles: Blocks
    words: Blocks  # A Bloom filter for each document.
    text: Blocks  # By tf-idf, with unit length.
    content: Blocks  # The same, cut short enough to compare in a request.
    authors: Blocks
    facets: Matrix
    subjects: Kept[Array]  # Of each document.
    fields: dict[str, Kept[Field]]
    metadata: list[Kept[dict[int, dict[str, Any]]]]  # The fields as they were given, by document, in batches.
    completions: dict[str, str]
    queries: Matrix  # How often each term occurs in each distinct bag of terms.
    bag: Array  # The row of `queries` for each of the log's queries.

    @classmethod
    def of(cls, log: Log, documents: Iterable[tuple[str, Document]], settings: Settings, jobs: Jobs) -> "Corpus":
        draft, kinds = _Draft(log, jobs), settings.metadata
        batches = batched(((key, _excerpt(document, kinds)) for key, document in documents), BATCH)
        draft.add(*_analysed([("", _excerpt({}, kinds))], kinds, settings.language))
        for batch in jobs.map(_analysed, ((batch, kinds, settings.language) for batch in batches)):
            draft.add(*batch)
        return draft.corpus(settings)


def _excerpt(document: Document, kinds: Mapping[str, FieldKind]) -> tuple[str, str, Any, dict[str, Any]]:
    """What a task needs of a document: its title, body, authors and other fields."""
    title, body = _text(document.get("title"))[:TITLE_LENGTH], _text(document.get("body"))[:BODY_LENGTH]
    return title, body, document.get("author"), {field: document[field] for field in kinds if field in document}


def _text(field: Any) -> str:
    return field if isinstance(field, str) else " ".join(map(str, values_of(field)))


@no_garbage_collection()
def _analysed(
    batch: list[tuple[str, Any]], kinds: Mapping[str, FieldKind], language: str
) -> tuple[list[str], list[dict[str, Any]], dict[str, tuple[list[str], Matrix]]]:
    """The documents' keys and fields, and what they list: each time some names, with a matrix of their numbers."""
    analyser, categories = _analyser(language), [field for field, kind in kinds.items() if kind == "category"]
    titles, bodies, authors, given = zip(*(excerpt for _, excerpt in batch), strict=True)
    values = [{field: listed for field, value in each.items() if (listed := values_of(value))} for each in given]
    labels = ([f"{field}={value}" for field in categories for value in each.get(field, ())] for each in values)
    title_terms = list(map(analyser, titles))
    lists: dict[str, Iterable[Iterable[str]]] = {
        "text": (a + analyser(body) + b for a, body, b in zip(title_terms, bodies, labels, strict=True)),
        "title": title_terms,
        "author": ([name for name in values_of(each) if isinstance(name, str)] for each in authors),
    }
    lists |= {f"/{field}": [map(str, each.get(field, ())) for each in values] for field in kinds}
    numbers = {part: Numbering() for part in lists}
    matrices = {part: numbers[part].lists(lists[part]) for part in lists}
    counted(matrices["text"])
    metadata = [{field: each[field] for field in held} for each, held in zip(given, values, strict=True)]
    return [key for key, _ in batch], metadata, {part: (list(numbers[part]), matrices[part]) for part in lists}


class _Draft:
    """Documents in the order that the engine gave them. The first is empty, and stands for those that it lacks."""

    def __init__(self, log: Log, jobs: Jobs) -> None:
        self._log, self._jobs, self._docs, self._terms = log, jobs, Numbering(log.docs), Numbering()
        self._numbers = {"text": self._terms, "title": self._terms, "author": Numbering(log.users)}
        self._lists: dict[str, Blocks] = {}
        self._arrivals: list[Array] = []
        self._metadata: list[Kept[dict[int, dict[str, Any]]]] = []

    def add(self, keys: list[str], metadata: list[dict[str, Any]], lists: dict[str, tuple[list[str], Matrix]]) -> None:
        self._arrivals.append(docs := self._docs.numbers([key or None for key in keys]))
        self._metadata.append(self._jobs.keep(dict(compress(zip(docs.data, metadata, strict=True), keys))))
        for part, (names, matrix) in lists.items():
            numbers = self._numbers.setdefault(part, Numbering())
            self._lists.setdefault(part, Blocks(self._jobs)).append(numbers.adopted(names, matrix))

    def corpus(self, settings: Settings) -> Corpus:
        log, jobs, lists, docs, terms = self._log, self._jobs, self._lists, compact(self._docs), list(self._terms)
        self._docs.clear()
        typists = sum_by(log.visits.query, log.visits.source, 1, (log.visits.query.max(initial=-1) + 1, ANY_WIDTH))
        typists = widened(top_k(typists, LEAST_PEOPLE), log.visits.source.max(initial=0) + 1)
        queries = jobs.start(analyse_queries, log.queries(), typists, terms, settings.language)

        arrivals, arrival = np.concatenate(self._arrivals)[1:], np.zeros(len(docs), np.int64)
        arrival[arrivals] = np.arange(1, len(arrivals) + 1)
        blocks = [arrival[rows] for rows in even_spans(len(docs), 4)]
        holding = sum(np.bincount(block.indices, minlength=len(terms)) for _, block in lists["text"])
        idf = np.log((len(arrivals) + 2) / (holding + 1))
        tasks = ((widened(lists["text"][rows], len(terms)), idf, holding > 1, len(docs) < LARGE) for rows in blocks)
        weights, words, text, content, sizes = vectors = [Blocks(jobs) for _ in range(5)]
        for results in jobs.map(_vectors, tasks):
            for kept, result in zip(vectors, results, strict=True):
                kept.append(result)
        lengths = np.concatenate([block for _, block in sizes])
        subjects = jobs.beside(len(docs), learn_subjects, weights, docs, terms, jobs)

        fields = {
            field: jobs.keep(Field(list(self._numbers.pop(f"/{field}")), lists[f"/{field}"][arrival]))
            for field in settings.metadata
        }
        completions, query_terms, counts, bag = queries()
        counts = counted(self._terms.adopted(query_terms, counts))
        return Corpus(
            docs,
            list(self._numbers["author"]),
            list(self._terms),
            np.pad(idf, (0, len(self._terms) - len(terms)), constant_values=np.log(len(arrivals) + 2)),
            np.where(lengths > 0, lengths - lengths.sum() / max(1, np.count_nonzero(lengths)), 0),
            Blocks(jobs, (refill(counted(lists["title"][rows]), 1) for rows in blocks)),
            words,
            text,
            content,
            Blocks(jobs, (counted(lists["author"][rows]) for rows in blocks)),
            facets_of(((fields[field](), kind) for field, kind in settings.metadata.items()), len(docs)),
            subjects,
            fields,
            self._metadata,
            completions,
            widened(counts, len(self._terms)),
            bag,
        )


def _vectors(counts: Matrix, idf: Array, is_shared: Array, long: bool) -> tuple[Matrix, Array, Matrix, Matrix, Array]:
    """Some documents' tf-idf weights, and their rows of `words`, `text`, `content` and `lengths`."""
    weights = refill(counts, (1 + np.log(counts.data)) * idf[counts.indices]).sorted_indices()
    # A term that only one document has makes it like no other, so it is not worth a place in a short vector.
    shared = refill(weights, weights.data * is_shared[weights.indices])
    content = unit_rows(top_k(shared, CONTENT_TERMS))
    text = unit_rows(top_k(shared, TEXT_TERMS)) if long else content
    return weights, bloom_filters(top_k(weights, FILTERED_TERMS)), text, content, np.log1p(counts.sum(axis=1))
