"""Time the fuzzy engine beside scikit-fuzzy and ferrifuzz, in batches on one thread: `python -m perf.fuzzy`.

All three get the same rules and random rows. The other two sample the output at 101 points; ours is exact.
"""

import os
from collections.abc import Callable
from timeit import repeat

import ferrifuzz
import numpy as np

from perf.fuzzy_reference import scikit_fuzzy
from perf.report import Target, print_table, print_targets
from reranker.fuzzy.engine import Controller
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, UNIFIED_WEIGHT_RULES, RuleBase, load_rules
from reranker.fuzzy.sets import Variable
from reranker.fuzzy.tables import Floats

ROWS = 2000
GRID = 101
ROUNDS = 3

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


def compare(rule_base: RuleBase) -> list[Target]:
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

    seconds = dict(zip(batches, best.tolist(), strict=True))
    times = {name: seconds[name] / seconds["reranker"] for name in batches}
    differences = {name: f"{np.abs(batch() - controller(rows)).max():.4f}" for name, batch in others.items()}
    nanoseconds = {name: f"{seconds[name] / ROWS * 1e9:,.0f}" for name in batches}
    table = [(name, nanoseconds[name], f"{times[name]:,.1f}", differences.get(name, "")) for name in batches]
    title = f"Fuzzy inference ({rule_base.output.name})"
    print_table(title, ["Engine", "ns a row", "Times ours", "Largest difference"], table)
    return [
        Target(
            f"{title}, over {name}",
            times[name],
            "at least",
            limit,
            basis=f"{nanoseconds['reranker']} and {nanoseconds[name]} ns a row",
        )
        for name, limit in (("scikit-fuzzy", 1000), ("ferrifuzz", 20))
    ]


def measure() -> list[Target]:
    os.environ["RAYON_NUM_THREADS"] = "1"  # ferrifuzz would otherwise use every core.
    return [target for path in (UNIFIED_WEIGHT_RULES, TERM_WEIGHT_RULES) for target in compare(load_rules(path))]


if __name__ == "__main__":
    print_targets(measure())
