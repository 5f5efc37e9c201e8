"""Confidence intervals that treat people, not searches, as the unit.

One person's searches resemble each other, and a few people make most of them, so an interval that took searches as
independent would be far too narrow. The variance here is the leave-one-person-out jackknife. Its degrees of freedom
are Kish's effective number of people, combined across two arms by the Welch-Satterthwaite equation.
"""

from math import hypot, log
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAST_PEOPLE = 5  # With fewer, there is no interval.
Z_95 = 1.959964
Z_POWER = 0.84  # More traffic is reckoned to settle the question four times in five.
MISMATCH = 10.83  # Chi-squared with one degree of freedom exceeds this once in a thousand times.

Verdict = Literal["better", "worse", "same", "undecided"]


class Estimate(NamedTuple):
    value: float
    error: float  # The standard error.
    freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return t_95(self.freedom) * self.error

    def minus(self, other: "Estimate") -> "Estimate":
        error = hypot(self.error, other.error)
        freedom = error**4 / (self.error**4 / self.freedom + other.error**4 / other.freedom)
        return Estimate(self.value - other.value, error, freedom)

    def verdict(self, negligible: float) -> tuple[Verdict, float | None]:
        """Of a gain over zero. If undecided, also the multiple of the traffic so far that should settle it."""
        size = abs(self.value)
        if size > self.margin:
            return "better" if self.value > 0 else "worse", None
        if size + self.margin <= negligible:
            return "same", None
        # The interval must shrink until it leaves out zero, or else until all of it is negligible.
        needed = ((self.margin + Z_POWER * self.error) / max(size, negligible - size)) ** 2
        return "undecided", float(f"{needed:.2g}")


def clustered_mean(values: NDArray[np.float64], people: NDArray[np.intp]) -> Estimate | None:
    """The mean of the values that are not NaN. `people` numbers the person behind each."""
    known = ~np.isnan(values)
    totals, counts = np.bincount(people[known], values[known]), np.bincount(people[known]).astype(float)
    totals, counts = totals[counts > 0], counts[counts > 0]
    if len(counts) < LEAST_PEOPLE:
        return None
    total, count = totals.sum(), counts.sum()
    without_each = (total - totals) / (count - counts)
    # The second term is what one different search would change: values that all agree still prove nothing exactly.
    variance = (len(counts) - 1) * without_each.var() + 1 / count**2
    return Estimate(float(total / count), float(variance**0.5), max(1.0, float(count**2 / (counts @ counts)) - 1))


def t_95(freedom: float) -> float:
    """Student's t for a two-sided 95% interval, by its Cornish-Fisher expansion, since serving does without scipy."""
    z = Z_95
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def is_sample_ratio_mismatch(reranked: float, control: float, share: float) -> bool:
    """Whether chance is very unlikely to have split people so unevenly, by a G-test."""
    sides = (reranked, share), (control, 1 - share)
    return 2 * sum(seen * log(seen / (chance * (reranked + control))) for seen, chance in sides if seen) > MISMATCH
