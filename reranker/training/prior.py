"""Learn a prior from several sites' judged searches: the slopes that a new site should start from."""

from collections.abc import Sequence

import numpy as np

from reranker.ranking.signals import SIGNALS
from reranker.training.blend import LEAST_SLOPES, LEEWAYS, Example, Likelihood, bounded_step, design_of

SITE_SPREAD = 0.8  # Of each signal's leeway: how far sites lie from the prior...
PRIOR_SPREAD = 0.5  # ...and how far the prior may lie from the declared slope.


def learn_prior(sites: Sequence[Sequence[Example]]) -> dict[str, float]:
    """The mean of a hierarchical model, in which each site's slopes are drawn around it.

    Each site's likelihood is taken as Gaussian near its own best slopes. So a site counts for a signal as far as it
    has evidence about it, and however large, no more than as one site.
    """
    declared = np.array([signal.slope for signal in SIGNALS.values()], float)
    learned = np.array([signal.leeway > 0 and signal.least >= 0 for signal in SIGNALS.values()])
    learned &= np.any([example.signals.any(axis=0) for examples in sites for example in examples], axis=0)
    spread = SITE_SPREAD * LEEWAYS
    gradient, hessian = np.zeros(len(declared)), np.diag((PRIOR_SPREAD * LEEWAYS) ** -2.0)
    for examples in sites:
        likelihood = Likelihood(examples)
        design = design_of(likelihood.signals)
        best = likelihood.fit(design, declared, spread, np.full(len(declared), -np.inf))
        _, own_gradient, own_hessian = likelihood.derivatives(design, best)
        damping = np.linalg.inv(np.eye(len(declared)) + own_hessian * spread**2)
        gradient += damping @ (own_gradient + own_hessian @ (declared - best))
        hessian += damping @ own_hessian
    step = bounded_step(gradient[learned], hessian[learned][:, learned], (LEAST_SLOPES - declared)[learned])
    names = [name for name, is_learned in zip(SIGNALS, learned, strict=True) if is_learned]
    return dict(zip(names, (declared[learned] + step).round(3).clip(min=0).tolist(), strict=True))
