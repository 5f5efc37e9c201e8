"""Our copy of the documents' metadata, with missing categories filled in from the text by a linear SVM."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from reranker.core.settings import FieldKind
from reranker.ranking.knowledge import Metadata, Scale, values_of
from reranker.ranking.records import METADATA
from reranker.training.corpus import Corpus
from reranker.training.report import Filling
from reranker.training.sparse import Array, refill

LEAST_EXAMPLES, MOST_EXAMPLES, MOST_LABELS = 20, 10_000, 50
HELD_OUT = 5  # One example in so many.


def learn_metadata(
    corpus: Corpus, kinds: Mapping[str, FieldKind]
) -> tuple[dict[str, bytes], dict[str, Scale], dict[str, Filling]]:
    """The records, how each field's values compare, and a report for each field that had gaps."""
    predicted: dict[int, dict[str, Any]] = defaultdict(dict)
    scales, report = {}, {}
    for field, kind in kinds.items():
        known = {doc: values_of(values[field]) for doc, values in sorted(corpus.metadata.items()) if field in values}
        scales[field] = Scale(kind)
        if kind in ("number", "date"):
            positions = [scales[field].position(value) for value in {str(v) for each in known.values() for v in each}]
            finite = [position for position in positions if position is not None and np.isfinite(position)]
            scales[field] = Scale(kind, float(np.ptp(finite or [0])))
        elif guessed := _fill(corpus, field, known):
            guesses, report[field] = guessed
            for doc, value in guesses.items():
                predicted[doc][field] = value
    records = {
        METADATA + corpus.docs[doc]: msgspec.msgpack.encode(
            Metadata(corpus.metadata.get(doc, {}), predicted.get(doc, {}))
        )
        for doc in sorted(corpus.metadata.keys() | predicted.keys())
    }
    return records, scales, report


def _fill(corpus: Corpus, field: str, known: dict[int, list[Any]]) -> tuple[dict[int, str], Filling] | None:
    gaps = np.setdiff1d(np.flatnonzero(np.diff(corpus.content.indptr)), list(known))
    common = dict(Counter(str(values[0]) for values in known.values()).most_common(MOST_LABELS))
    docs = np.array([doc for doc, values in known.items() if str(values[0]) in common][:MOST_EXAMPLES], int)
    labels = np.array([str(known[doc][0]) for doc in docs])
    held = np.arange(len(docs)) % HELD_OUT == 0
    if not len(gaps) or len(docs) < LEAST_EXAMPLES or len(set(labels[~held])) < 2:
        return None
    from sklearn.svm import LinearSVC  # Slow to import, and most sites have no gaps to fill.

    # Content vectors hold categories as terms, which would give the answer away.
    is_word = np.array(["=" not in term for term in corpus.terms])
    text = refill(corpus.content, corpus.content.data * is_word[corpus.content.indices])
    text = text[:, np.unique(text[docs].indices)]
    text.indices, text.indptr = text.indices.astype(np.int32), text.indptr.astype(np.int32)

    def guess(examples: Array, targets: Array) -> Array:
        guesses: Array = LinearSVC(random_state=0).fit(text[docs[examples]], labels[examples]).predict(text[targets])
        return guesses

    def accuracy(guesses: Any) -> float:
        return float(np.mean([g in map(str, known[doc]) for g, doc in zip(guesses, docs[held], strict=True)]))

    svm, majority = accuracy(guess(~held, docs[held])), accuracy([next(iter(common))] * held.sum())
    guesses = dict(zip(gaps.tolist(), guess(held | ~held, gaps).tolist(), strict=True)) if svm > majority else {}
    return guesses, Filling(svm, majority, len(guesses))
