"""Time every feature through each interface, and judge the targets: `python -m perf [SECTION]...`."""

import platform
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import click
import psutil

from perf import commands, footprint, fuzzy, routes, serving, slow_cluster, startup, training
from perf.bench import ROOT, SMALL, Bench, progress, rebuild_flag, work_flag
from perf.report import Target, print_targets


@dataclass
class Plan:
    work: Path
    small: Bench
    medium: Bench
    large: Bench | None
    soak: int


def proxy_features(plan: Plan) -> list[Target]:
    subprocess.run([sys.executable, "-m", "perf.proxy"], cwd=ROOT, check=True)
    return []


SECTIONS: dict[str, Callable[[Plan], list[Target]]] = {
    "serving": lambda plan: serving.compare(plan.small),
    "large": lambda plan: serving.large_model(plan.small, plan.large or plan.medium),
    "slow-cluster": lambda plan: slow_cluster.measure(plan.work),
    "visits": lambda plan: serving.one_visit(plan.small),
    "hits": lambda plan: serving.many_hits(plan.small),
    "fuzzy": lambda plan: fuzzy.measure(),
    "training": lambda plan: commands.scaling([plan.small, plan.medium, *filter(None, [plan.large])]),
    "jobs": lambda plan: training.two_jobs(plan.medium),
    "dask": lambda plan: training.on_dask(plan.large or plan.medium),
    "redis": lambda plan: footprint.in_redis(plan.small),
    "startup": lambda plan: startup.measure(plan.small),
    "soak": lambda plan: footprint.soak(plan.small, plan.soak),
    "routes": lambda plan: routes.measure(plan.small),
    "proxy": proxy_features,
    "commands": lambda plan: commands.measure(Bench(plan.work, plan.small.events // 10), plan.small, plan.work),
}


@click.command(context_settings={"show_default": True})
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@work_flag
@rebuild_flag
@click.option(
    "--small", type=click.IntRange(10_000), default=SMALL, help="Events. The medium world has ten times more."
)
@click.option(
    "--large", type=click.IntRange(0), default=100 * SMALL, help="Events. With 0, the medium world stands in."
)
@click.option("--soak", type=click.IntRange(footprint.STAGES), default=6000, help="Fresh people in the soak.")
def main(sections: tuple[str, ...], work: Path, rebuild: bool, small: int, large: int, soak: int) -> None:
    """Run the named sections, or all, and print Markdown. All data is simulated, and all servers are local.

    A missed target is only reported. The exit status is 1 if a section could not be measured.
    """
    bench = partial(Bench, work, rebuild=rebuild)
    plan = Plan(work, bench(small), bench(10 * small), bench(large) if large else None, soak)
    hardware = f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB"
    click.echo(f"{platform.system()} {platform.machine()}, {hardware}, Python {platform.python_version()}.\n")
    targets, failed = [], []
    for name in sections or SECTIONS:
        started = perf_counter()
        try:
            targets += SECTIONS[name](plan)
        except Exception:  # The other sections' figures are still worth having.
            progress(traceback.format_exc())
            failed.append(name)
        progress(f"Section {name} took {perf_counter() - started:.0f} s")
    if targets:
        print_targets(targets)
    if failed:
        raise click.ClickException(f"Not measured: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
