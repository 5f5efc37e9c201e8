"""Learn the prior from packs: `python -m perf.prior PACK... > prior.toml`, then move that into reranker/ranking."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np

from perf.bench import progress
from reranker.core.settings import Settings
from reranker.evaluation.trials import Trial, from_pack
from reranker.ranking.ranker import Features, Ranker
from reranker.training.blend import Example
from reranker.training.holdout import Case
from reranker.training.prior import learn_prior

SEARCHES = 700  # Of each pack.
HEADER = "# The slopes that a site starts from, learned from judged searches by `python -m perf.prior`.\n"
PACKS = click.argument(
    "packs", nargs=-1, required=True, type=click.Path(file_okay=False, resolve_path=True, path_type=Path)
)


def judged_examples(trial: Trial) -> list[Example]:
    """The signals of a pack's test rows, with their grades."""
    ranker, examples = Ranker(trial.trained.model), []
    for number, judged in enumerate([] if trial.of_experts else trial.searches[:SEARCHES]):
        gains = np.array([judged.grades.get(doc, 0.0) for doc in judged.request.docs])
        case = Case(judged.request, number, number, 0.0, 1.0, gains, np.ones(len(gains)))
        examples.append(Example(case, Features(ranker, judged.request, trial.trained.read).signals))
    return examples


def examples_by_pack(packs: Iterable[Path]) -> dict[Path, list[Example]]:
    examples = {}
    for pack in packs:
        progress(f"Reading {pack.name}")
        examples[pack] = judged_examples(from_pack(pack, Settings()))
    return examples


def prior_file(sites: Iterable[Sequence[Example]]) -> str:
    slopes = learn_prior([examples for examples in sites if examples])
    return HEADER + "".join(f"{name} = {slope}\n" for name, slope in slopes.items())


@click.command()
@PACKS
def main(packs: list[Path]) -> None:
    click.echo(prior_file(examples_by_pack(packs).values()), nl=False)


if __name__ == "__main__":
    main()
