"""The report that `reranker report` prints and the operator's page shows."""

from datetime import UTC, date, datetime, timedelta
from math import inf

import msgspec
import numpy as np

from reranker.service.reports.experiment import (
    Experiment,
    InterleavingResult,
    experiment_of,
    interleaving_of,
    split_arms,
)
from reranker.service.reports.outcomes import Figures, Outcomes, figures_of, hashed, in_arm
from reranker.service.reports.queries import ChangedQuery, FailedQuery, changed_queries, failed_queries
from reranker.service.reports.summaries import daily_outcomes
from reranker.service.stores import Stores

DAYS = 28  # Whole weeks, since weekdays differ.


class Day(msgspec.Struct, frozen=True):
    date: date  # In UTC.
    arms: dict[str, Figures]


class OnlineReport(msgspec.Struct, frozen=True, kw_only=True):
    since: date
    coverage: float  # The share of the period's events that have been read.
    arms: dict[str, Figures]  # Of every search that we served, whether or not chance chose its arm.
    days: list[Day]
    experiment: Experiment | None
    interleaving: InterleavingResult | None
    gained: list[ChangedQuery]
    lost: list[ChangedQuery]
    failed: list[FailedQuery]


def online_report(stores: Stores, days: int = DAYS, most_events: float = inf) -> OnlineReport:
    """Of the last so many days, today included. If more than `most_events` are unread, none of them is read."""
    today = datetime.now(UTC).date()
    dates = [today - timedelta(days=back) for back in reversed(range(days))]
    daily, coverage = daily_outcomes(stores, dates, most_events)
    consents = stores.shared.policy().consents.latest.values()  # People may have opted out since a day was summarised.
    opted_out = np.array([hashed(consent.user) for consent in consents if consent.opted_out], np.uint64)
    daily = [own.compress(~np.isin(own["person"], opted_out)) for own in daily]
    outcomes = np.concatenate(daily)
    reranked, control = split_arms(outcomes)
    gained, lost = changed_queries(reranked, control, stores.journal)
    return OnlineReport(
        since=dates[0],
        coverage=coverage,
        arms=_by_arm(outcomes),
        days=[Day(day, _by_arm(own)) for day, own in zip(dates, daily, strict=True) if own["arm"].any()],
        experiment=experiment_of(reranked, control),
        interleaving=interleaving_of(outcomes),
        gained=gained,
        lost=lost,
        failed=failed_queries(outcomes, stores.journal),
    )


def _by_arm(outcomes: Outcomes) -> dict[str, Figures]:
    arms = {arm: figures_of(outcomes.compress(in_arm(outcomes, arm))) for arm in ("reranked", "control", "interleaved")}
    return {arm: figures for arm, figures in arms.items() if figures["searches"] or arm != "interleaved"}
