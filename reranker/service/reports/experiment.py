"""The two ways of comparing our order with the engine's: an A/B test between people, and interleaving."""

from datetime import UTC, date, datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.service.reports.outcomes import MEASURES, Figures, Measure, Outcomes, figures_of, in_arm
from reranker.service.reports.statistics import Estimate, Verdict, clustered_mean, is_sample_ratio_mismatch

NEGLIGIBLE, NEGLIGIBLE_AT_LEAST = 0.05, 0.005  # A difference too small to matter: relative, and absolute.
NEGLIGIBLE_WINS = 0.025  # Either side of an even share of wins.
ROBOT_SEARCHES = 300  # In a day. One monitoring script would otherwise drown out everyone in its arm.


class Difference(msgspec.Struct, frozen=True):
    """The reranked arm less the control arm, with its 95% interval. The numbers are None if people are too few."""

    verdict: Verdict
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    traffic_needed: float | None = None  # If undecided: the traffic that should settle it, as a multiple of that seen.


class Experiment(msgspec.Struct, frozen=True):
    share: float
    since: date
    until: date
    arms: dict[str, Figures]
    differences: dict[str, Difference]
    sample_ratio_mismatch: bool


class InterleavingResult(msgspec.Struct, frozen=True):
    """Ours against the engine's. `share` is our wins among the decided searches, with its 95% interval."""

    wins: int
    losses: int
    ties: int
    verdict: Verdict
    share: float | None = None
    low: float | None = None
    high: float | None = None
    traffic_needed: float | None = None


def split_arms(outcomes: Outcomes) -> tuple[Outcomes, Outcomes]:
    """The reranked and the control arm of the latest split. Another share's searches are from other days and people.

    Interleaved searches stay with their people in the reranked arm: without them, it would have more than its share
    of the searches that can't be interleaved, such as those with no hits.
    """
    split = outcomes["share"] > 0
    if split.any():
        split &= outcomes["share"] == outcomes["share"][np.argmax(outcomes["time"] * split)]
        split &= ~_of_robots(outcomes)
    control = in_arm(outcomes, "control")
    return outcomes.compress(split & ~control), outcomes.compress(split & control)


def experiment_of(reranked: Outcomes, control: Outcomes) -> Experiment | None:
    """None if nobody was split by chance."""
    if not (len(reranked) or len(control)):
        return None
    share = round(float((reranked if len(reranked) else control)["share"][0]), 6)
    times = np.concatenate([reranked["time"], control["time"]])
    since, until = (datetime.fromtimestamp(time, UTC).date() for time in (times.min(), times.max()))
    ours, theirs = _estimates(reranked), _estimates(control)
    arms = {"reranked": figures_of(reranked), "control": figures_of(control)}
    differences = {name: _difference(measure, ours[name], theirs[name]) for name, measure in MEASURES.items()}
    mismatch = is_sample_ratio_mismatch(arms["reranked"]["people"] or 0, arms["control"]["people"] or 0, share)
    return Experiment(share, since, until, arms, differences, mismatch)


def interleaving_of(outcomes: Outcomes) -> InterleavingResult | None:
    """None if no interleaved search has led to a visit."""
    judged = outcomes[~np.isnan(outcomes["won"])]
    if not len(judged):
        return None
    wins, losses, ties = (int(np.count_nonzero(judged["won"] == result)) for result in (1, 0, 0.5))
    decided = judged[judged["won"] != 0.5]
    # Anonymous askers of one query all get the same draft, so they count as one person.
    _, people = np.unique(np.where(decided["signed_in"], decided["person"], decided["query"]), return_inverse=True)
    if not (share := clustered_mean(decided["won"].astype(float), people)):
        return InterleavingResult(wins, losses, ties, "undecided")
    verdict, needed = share._replace(value=share.value - 0.5).verdict(NEGLIGIBLE_WINS)
    low, high = max(0.0, share.value - share.margin), min(1.0, share.value + share.margin)
    return InterleavingResult(wins, losses, ties, verdict, share.value, low, high, needed)


def _estimates(outcomes: Outcomes) -> dict[str, Estimate | None]:
    _, people = np.unique(outcomes["person"], return_inverse=True)
    return {name: clustered_mean(outcomes[each.column].astype(float), people) for name, each in MEASURES.items()}


def _difference(measure: Measure, reranked: Estimate | None, control: Estimate | None) -> Difference:
    if not (reranked and control):
        return Difference("undecided")
    gap = reranked.minus(control)
    gain = gap if measure.higher_is_better else control.minus(reranked)
    verdict, needed = gain.verdict(max(NEGLIGIBLE * control.value, NEGLIGIBLE_AT_LEAST))
    return Difference(verdict, gap.value, gap.value - gap.margin, gap.value + gap.margin, needed)


def _of_robots(outcomes: Outcomes) -> NDArray[np.bool_]:
    person_days = outcomes["person"] + (outcomes["time"] // 86_400).astype(np.uint64)
    distinct, searches = np.unique(person_days, return_counts=True)
    return np.isin(person_days, distinct[searches > ROBOT_SEARCHES])
