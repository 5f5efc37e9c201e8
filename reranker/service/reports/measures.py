"""The measures of a set of searches. Each is the mean of one column of their outcomes."""

from typing import Literal, NamedTuple

import numpy as np

from reranker.service.reports.outcomes import Outcomes

Unit = Literal["share", "score", "seconds"]
Figures = dict[str, float | None]  # "searches", "people" and each of MEASURES, which is None if nothing was measured.


class Measure(NamedTuple):
    label: str
    column: str
    unit: Unit
    higher_is_better: bool


MEASURES = {
    "mrr": Measure("Mean reciprocal rank", "reciprocal_rank", "score", True),
    "click_rate": Measure("Click rate", "clicked", "share", True),
    "abandonment": Measure("Abandonment", "abandoned", "share", False),
    "reformulation": Measure("Reformulation", "reformulated", "share", False),
    "zero_results": Measure("Zero results", "zero_results", "share", False),
    "seconds_to_useful": Measure("Time to a useful visit", "seconds", "seconds", False),
}
DECIDING = "mrr"  # One measure gives the verdict. Taking the best of six would find a winner by luck far too often.


def figures_of(outcomes: Outcomes) -> Figures:
    figures: Figures = {"searches": len(outcomes), "people": count_people(outcomes)}
    for name, measure in MEASURES.items():
        values = outcomes[measure.column].astype(float)
        known = values[~np.isnan(values)]
        figures[name] = float(known.mean()) if len(known) else None
    return figures


def count_people(outcomes: Outcomes) -> int:
    people = np.sort(outcomes["person"])
    return int(np.count_nonzero(np.diff(people, prepend=np.uint64(0))))  # 0 is nobody.
