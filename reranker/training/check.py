"""Check the blend against the engine's order on searches that it has not seen, and fall back if it does harm."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np

from reranker.ranking.blend import ENGINE_BLEND, Blend, Scorer, slope_vector
from reranker.ranking.metrics import Lift, ndcg_by_row
from reranker.ranking.signals import SIGNALS, WEIGHTS
from reranker.ranking.signals.text import ENGINE_RANK
from reranker.training.blend import Example, Likelihood, design_of, fit_blend
from reranker.training.holdout import ENOUGH, Case
from reranker.training.report import THIN, Check
from reranker.training.sparse import Array

FOLDS = 3
PROOF = 4  # Standard errors of lift. Training runs again and again, so chance gets many tries at passing.
EVIDENT = 3.0  # A log-likelihood ratio: one account explains the visits twenty times as well as another.

_FEEDS = np.array([signal.weight for signal in SIGNALS.values()])


def choose_blend(examples: Sequence[Example], prior: Blend) -> tuple[Blend, Check]:
    """The fitted blend, unless it is measurably worse than the engine, or the visits look like noise."""
    if not examples:
        return prior, Check("prior")
    weights = np.array([example.case.weight for example in examples])
    engine = Judge([example.case for example in examples])(0)
    ours, *without = _cross_validated(examples, prior)
    before, lift = float(np.average(engine, weights=weights)), Lift.of(ours - engine, weights)
    harms = lift.high < 0 or (lift.high == 0 and weights.sum() >= ENOUGH)
    if weights.sum() >= THIN and (harms or (lift.mean < PROOF * lift.error and _looks_like_noise(examples, prior))):
        return ENGINE_BLEND, Check("engine", len(examples), before, before + lift.mean, lift)
    added = np.average(ours - without, axis=1, weights=weights)
    parts: dict[str, float] = dict(zip(WEIGHTS, added.tolist(), strict=True))
    name: Literal["prior", "fitted"] = "prior" if weights.sum() < ENOUGH else "fitted"
    return fit_blend(examples, prior), Check(name, len(examples), before, before + lift.mean, lift, parts)


class Judge:
    """Position-corrected nDCG@10 of some searches. Hits that could not have been seen are left out."""

    def __init__(self, cases: Sequence[Case]) -> None:
        sizes = np.array([len(case.gains) for case in cases])
        self._is_hit = np.arange(sizes.max()) < sizes[:, None]
        self._seen = self._by_search(np.concatenate([case.examined for case in cases])) > 0
        self._gains = self._by_search(np.concatenate([case.corrected_gains for case in cases])) * self._seen

    def __call__(self, scores: Array | float) -> Array:
        """Each search's, given the scores of all their hits end to end. Ties keep the engine's order."""
        order = np.argsort(np.where(self._seen, -self._by_search(scores), np.inf), kind="stable")
        return ndcg_by_row(np.take_along_axis(self._gains, order, axis=1), self._gains)

    def _by_search(self, values: Array | float) -> Array:
        rows = np.zeros(self._is_hit.shape)
        rows[self._is_hit] = values
        return rows


def _cross_validated(examples: Sequence[Example], prior: Blend) -> Array:
    """Each search's quality under a blend fitted on other people's: in full, and then without each weight in turn."""
    qualities = np.empty((1 + len(WEIGHTS), len(examples)))
    _, person = np.unique([example.case.person for example in examples], return_inverse=True)
    for fold in np.unique(person % FOLDS):
        is_held = person % FOLDS == fold
        scorer, held = Scorer(fit_blend(list(compress(examples, ~is_held)), prior)), list(compress(examples, is_held))
        judge, signals = Judge([each.case for each in held]), np.concatenate([each.signals for each in held])
        qualities[:, is_held] = [judge(scorer.scores(signals * (dropped != _FEEDS))) for dropped in (None, *WEIGHTS)]
    return qualities


def _looks_like_noise(examples: Sequence[Example], prior: Blend) -> bool:
    """Whether the visits refute the prior's trust in other visits, and bear out no lesser trust either.

    Thin feedback says little either way, and so keeps the prior.
    """
    likelihood, slopes = Likelihood(examples, least_look=1e-6), slope_vector(prior.slopes)
    signals, is_text = likelihood.signals, _FEEDS == "text"
    design = design_of(np.column_stack([signals @ (slopes * is_text), signals[:, ENGINE_RANK]]))

    def loss(trust: float) -> float:
        base = trust * signals @ (slopes * ~is_text)
        scales = likelihood.fit(design, np.zeros(2), np.full(2, 3.0), np.full(2, -np.inf), base)
        return likelihood.derivatives(design, scales, base)[0]

    untrusting = loss(0)
    return loss(1) > untrusting + EVIDENT and min(map(loss, (0.1, 0.2, 0.35, 0.5))) > untrusting - EVIDENT
