"""Our copy of the documents' metadata, with missing categories filled in from the text by a linear SVM."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from reranker.core.settings import FieldKind
from reranker.ranking.knowledge import Metadata, Scale
from reranker.ranking.records import METADATA
from reranker.training.corpus import Corpus
from reranker.training.fields import Field
from reranker.training.packing import Records
from reranker.training.report import Filling
from reranker.training.sparse import Array, Matrix
from reranker.training.tables import even_spans

LEAST_EXAMPLES, MOST_EXAMPLES, MOST_LABELS = 20, 10_000, 50
HELD_OUT = 5  # One example in so many.


def learn_metadata(
    corpus: Corpus, kinds: Mapping[str, FieldKind]
) -> tuple[Records, dict[str, Scale], dict[str, Filling]]:
    """The records, how each field's values compare, and a report for each field that had gaps."""
    guesses, scales, report = {}, {}, {}
    for name, kind in kinds.items():
        scales[name], field = Scale(kind), corpus.fields[name]()
        if kind in ("number", "date"):
            finite = (positions := field.positions(kind))[np.isfinite(positions)]
            scales[name] = Scale(kind, float(np.ptp(finite)) if len(finite) else 0.0)
        elif filled := _fill(corpus, field):
            guesses[name], report[name] = filled
    return _records(corpus, guesses), scales, report


def _records(corpus: Corpus, guesses: dict[str, Array]) -> Records:
    for batch in corpus.metadata:
        for doc, given in batch().items():
            predicted = {name: values[doc] for name, values in guesses.items() if values[doc]}
            if given or predicted:
                yield METADATA + corpus.docs[doc], msgspec.msgpack.encode(Metadata(given, predicted))


def _fill(corpus: Corpus, field: Field) -> tuple[Array, Filling] | None:
    """Each document's guessed value or None, if there are gaps and enough examples."""
    known, firsts = field.firsts()
    has_text = np.concatenate([np.diff(block.indptr) > 0 for _, block in corpus.content])
    gaps = np.flatnonzero(has_text & (np.diff(field.lists.indptr) == 0))
    common = [value for value, _ in Counter(firsts.data).most_common(MOST_LABELS)]
    examples = np.flatnonzero(np.isin(firsts, common))[:MOST_EXAMPLES]
    docs, labels = known[examples], np.array([field.values[value] for value in firsts[examples]])
    held = np.arange(len(docs)) % HELD_OUT == 0
    if not len(gaps) or len(docs) < LEAST_EXAMPLES or len(set(labels[~held])) < 2:
        return None
    from sklearn.svm import LinearSVC  # Slow to import, and most sites have no gaps to fill.

    # Content vectors hold categories as terms, which would give the answer away.
    words = [term for term in np.unique(corpus.content[docs].indices) if "=" not in corpus.terms[term]]
    if not words:
        return None

    def text(rows: Array) -> Matrix:
        matrix = corpus.content[rows][:, words]
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        return matrix

    def accuracy(guesses: Any) -> float:
        given = ([field.values[value] for value in field.lists[[doc]].indices] for doc in docs[held])
        return float(np.mean([guess in own for guess, own in zip(guesses, given, strict=True)]))

    svm, guesses = LinearSVC(random_state=0), np.full(len(corpus.docs), None)
    ours = accuracy(svm.fit(text(docs[~held]), labels[~held]).predict(text(docs[held])))
    majority = accuracy([field.values[common[0]]] * held.sum())
    if ours > majority:
        svm.fit(text(docs), labels)
        for rows in even_spans(len(gaps)):
            guesses[gaps[rows]] = [sys.intern(guess) for guess in svm.predict(text(gaps[rows])).tolist()]
    return guesses, Filling(ours, majority, len(gaps) * (ours > majority))
