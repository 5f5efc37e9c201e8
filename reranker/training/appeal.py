"""Appeal: how readily a document is chosen when it is looked at, against the others that were on the page."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from reranker.training.sparse import Array
from reranker.training.tables import Blocks

PRIOR_VISITS = 2.5  # Every document starts with so many, all of them expected.
ROUNDS = 4
TEXT_RIDGE = 1.5


def learn_appeal(looks: Blocks, chosen: Array, choices: Array) -> tuple[Array, Array]:
    """Each document's appeal, with 1 for the average, and the visits that an average one would have had in its place.

    `looks` is search by document: the chance that it was looked at. `chosen` has each document's votes, and
    `choices` each search's. This is Luce's choice model, in which a page of strong rivals excuses a document for being
    passed over.
    """
    appeal = np.ones(len(chosen), np.float32)
    for _ in range(ROUNDS):
        expected = looks.combined((choices / np.maximum(looks.dot(appeal), 1e-9)).astype(np.float32))
        appeal = ((chosen + PRIOR_VISITS) / (expected + PRIOR_VISITS)).astype(np.float32)
    return appeal, expected


def appeal_by_text(appeal: Array, expected: Array, text: Blocks) -> Array:
    """The log of the appeal that a document's words foretell, fading as it comes to have a record of its own."""
    known = expected / (expected + 3)
    shape = len(text), len(text.combined(known))
    design = LinearOperator(shape, lambda x: known * text.dot(x), lambda y: text.combined(known * y), dtype=np.float32)
    effects = lsqr(design, known * np.log(appeal), damp=TEXT_RIDGE, iter_lim=30)[0]
    foretold: Array = text.dot(effects.astype(np.float32)) / (1 + expected / 5)
    return foretold
