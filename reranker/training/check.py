"""Choose the blend to publish, by how each does against the engine's order on searches that it has not seen."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from reranker.ranking.blend import ENGINE_BLEND, PRIOR_BLEND, Blend, blended
from reranker.ranking.metrics import Lift, ndcg
from reranker.ranking.vectors import best_first
from reranker.training.blend import Example, fit_blend, tempered_prior
from reranker.training.holdout import ENOUGH, Case
from reranker.training.report import Check
from reranker.training.sparse import Array

# In standard errors. Training runs again and again, so chance gets many tries at passing.
PROOF = 4  # A lift that stands alone.
NOT_NOISE = 2.5  # That other visits foretell these at all, which is the more sensitive test and backs a smaller lift.
FOLDS = 3


def choose_blend(examples: Sequence[Example]) -> tuple[Blend, Check]:
    """A fitted blend has to prove itself. So has the prior, once there is enough feedback to judge by."""
    if not examples:
        return PRIOR_BLEND, Check("prior")
    weights = np.array([example.case.weight for example in examples])
    engine = np.array([quality(example.case, np.zeros(len(example.signals))) for example in examples])
    before = float(np.average(engine, weights=weights))

    def check(name: Literal["fitted", "prior", "engine"], qualities: Array) -> tuple[Lift, Check]:
        lift = Lift.of(qualities - engine, weights)
        return lift, Check(name, len(examples), before, before + lift.mean, lift)

    if weights.sum() < ENOUGH:
        prior, prior_check = check("prior", _qualities(PRIOR_BLEND, examples))
        if prior.high >= 0:
            return PRIOR_BLEND, prior_check
    else:
        cautious, significance = tempered_prior(examples)
        prior, prior_check = check("prior", _qualities(cautious, examples))
        fitted, fitted_check = check("fitted", _cross_validated(examples))
        proven = fitted.mean > PROOF * fitted.error or (fitted.low > 0 and significance > NOT_NOISE)
        if proven and fitted.mean > prior.mean - fitted.error:
            return fit_blend(examples), fitted_check
        if prior.mean > 0 and significance > NOT_NOISE:
            return cautious, prior_check
    return ENGINE_BLEND, check("engine", engine)[1]


def quality(case: Case, scores: Array) -> float:
    """Hits that could not have been seen are left out: nothing is known for or against them."""
    seen = case.examined > 0
    gains = case.corrected_gains[seen]
    return ndcg(gains[best_first(scores[seen])], gains)


def _qualities(blend: Blend, examples: Sequence[Example]) -> Array:
    table = blend.table()
    return np.array([quality(example.case, blended(table, example.signals)) for example in examples])


def _cross_validated(examples: Sequence[Example]) -> Array:
    """Folds are runs of people, so that one person's like searches seldom vouch for each other."""
    qualities = np.empty(len(examples))
    order = np.argsort([example.case.person for example in examples], kind="stable")
    for held in np.array_split(order, FOLDS):
        blend = fit_blend([examples[place] for place in np.setdiff1d(order, held)])
        qualities[held] = _qualities(blend, [examples[place] for place in held])
    return qualities
