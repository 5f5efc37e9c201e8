"""Time the fuzzy engine beside scikit-fuzzy and ferrifuzz, in batches on one thread: `python -m perf.fuzzy`.

All three get the same rules and random rows. The other two sample the output at 101 points; ours is exact.
"""

import os
from collections.abc import Callable
from timeit import repeat

import ferrifuzz
import numpy as np
from rich.console import Console
from rich.table import Table

from reranker.fuzzy.engine import Controller
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, UNIFIED_WEIGHT_RULES, RuleBase, load_rules
from reranker.fuzzy.sets import Variable
from reranker.fuzzy.tables import Floats
from tests.fuzzy.reference import scikit_fuzzy

ROWS = 5000
GRID = 101
ROUNDS = 7

Batch = Callable[[], Floats]


def ferrifuzz_batch(rule_base: RuleBase, rows: Floats) -> Batch:
    def word(name: str) -> str:
        return name.replace(" ", "_")

    def build(variable: Variable) -> ferrifuzz.Variable:
        built = ferrifuzz.Variable(word(variable.name), *variable.range)
        for fuzzy_set in variable.sets:
            built[word(fuzzy_set.name)] = ferrifuzz.mf.trapezoid(*fuzzy_set.corners)
        return built

    names, output = [word(variable.name) for variable in rule_base.inputs], word(rule_base.output.name)
    system = ferrifuzz.FuzzySystem(resolution=GRID)
    for variable in rule_base.inputs:
        system.add_input(build(variable))
    system.add_output(build(rule_base.output))
    for rule in rule_base.rules:
        conditions = list(zip(names, map(word, rule.when), strict=True))
        system.add_rule(ferrifuzz.Rule(conditions, (output, word(rule.then))))
    columns = dict(zip(names, rows.T.copy(), strict=True))
    return lambda: np.asarray(system.compute_batch(columns)[output])


def compare(rule_base: RuleBase) -> Table:
    rows = np.random.default_rng(0).random((ROWS, len(rule_base.inputs)))
    one_absent, two_absent = rows.copy(), rows.copy()
    one_absent[:, :1] = two_absent[:, :2] = np.nan
    controller = Controller(rule_base)
    scikit = scikit_fuzzy(rule_base, lambda variable: np.linspace(variable.range[0], variable.range[1], GRID))
    ours: dict[str, Batch] = {
        "reranker": lambda: controller(rows),
        "reranker, one input absent": lambda: controller(one_absent),
        "reranker, two absent": lambda: controller(two_absent),
    }
    others = {"ferrifuzz": ferrifuzz_batch(rule_base, rows), "scikit-fuzzy": lambda: scikit(rows.T)}

    # Taking turns spreads a busy machine's noise over all of them.
    batches = ours | others
    rounds = [[min(repeat(batch, number=1, repeat=2)) for batch in batches.values()] for _ in range(ROUNDS)]
    best = np.min(rounds, axis=0)

    table = Table("Engine", "ns a row", "Times ours", "Largest difference", title=rule_base.output.name)
    for (name, batch), seconds in zip(batches.items(), best, strict=True):
        difference = f"{np.abs(batch() - controller(rows)).max():.4f}" if name in others else ""
        table.add_row(name, f"{seconds / ROWS * 1e9:,.0f}", f"{seconds / best[0]:,.1f}", difference)
    return table


if __name__ == "__main__":
    os.environ["RAYON_NUM_THREADS"] = "1"  # ferrifuzz would otherwise use every core.
    for path in (UNIFIED_WEIGHT_RULES, TERM_WEIGHT_RULES):
        Console().print(compare(load_rules(path)))
