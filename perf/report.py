"""Targets, and Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import click

from perf.client import Timing


@dataclass
class Target:
    what: str
    measured: float
    bound: Literal["at least", "at most"]
    limit: float
    unit: str = "x"
    basis: str = ""  # The figures behind a ratio.
    wrong: int = 0  # A figure that rests on wrong replies meets no target.

    @property
    def met(self) -> bool:
        within = self.measured >= self.limit if self.bound == "at least" else self.measured <= self.limit
        return within and not self.wrong


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [headings, ["---"] * len(headings), *rows]]
    click.echo("\n".join([f"### {title}", "", *lines, ""]))


def print_targets(targets: Iterable[Target]) -> None:
    rows = [
        (
            target.what,
            f"{target.bound} {target.limit:,g}{target.unit}",
            f"{target.measured:,.{0 if target.measured >= 100 or target.measured % 1 == 0 else 2}f}{target.unit}",
            "met" if target.met else "**missed**" + (f": {target.wrong:,} wrong replies" if target.wrong else ""),
            target.basis,
        )
        for target in targets
    ]
    print_table("Targets", ["What", "Target", "Measured", "Verdict", "From"], rows)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def faults(timing: Timing) -> str:
    """For a table's cell. The first wrong reply goes to standard error."""
    if timing.wrong:
        click.echo(f"A wrong reply: {timing.wrong[0]!r}", err=True)
    return f"{len(timing.wrong):,}"
