"""Appeal: how readily a document is chosen when it is looked at, against the others that were on the page."""

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import lsqr

from reranker.training.sparse import Array, Matrix

PRIOR_VISITS = 2.5  # Every document starts with so many, all of them expected.
ROUNDS = 4
TEXT_RIDGE = 1.5


def learn_appeal(looks: Matrix, doc: Array, search: Array, votes: Array) -> tuple[Array, Array]:
    """Each document's appeal, with 1 for the average, and the visits that an average one would have had in its place.

    `looks` is search by document: the chance that it was looked at. The other arguments are by visit. This is
    Luce's choice model, in which a page of strong rivals excuses a document for being passed over.
    """
    chosen, choices = np.bincount(doc, votes, looks.shape[1]), np.bincount(search, votes, looks.shape[0])
    appeal = np.ones(looks.shape[1], np.float32)
    for _ in range(ROUNDS):
        expected = (choices / np.maximum(looks @ appeal, 1e-9)).astype(np.float32) @ looks
        appeal = ((chosen + PRIOR_VISITS) / (expected + PRIOR_VISITS)).astype(np.float32)
    return appeal, expected


def appeal_by_text(appeal: Array, expected: Array, text: Matrix) -> Array:
    """The log of the appeal that a document's words foretell, fading as it comes to have a record of its own."""
    known = expected / (expected + 3)
    effects = lsqr(diags_array(known) @ text, known * np.log(appeal), damp=TEXT_RIDGE, iter_lim=30)[0]
    foretold: Array = text @ effects / (1 + expected / 5)
    return foretold
