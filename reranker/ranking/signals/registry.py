"""The list of signals. Each is declared once, beside the kernel that measures it, and is stored by name."""

from typing import Literal, get_args

import msgspec

Weight = Literal["text", "document", "user", "task"]
WEIGHTS: tuple[Weight, ...] = get_args(Weight)
EITHER_WAY = float("-inf")


class Signal(msgspec.Struct, frozen=True, kw_only=True):
    """Something that can speak for or against a hit. Its value is 0 where nothing is known."""

    column: int  # Its place in a row of signals, in this process.
    weight: Weight  # The one that it feeds.
    slope: float  # What a value of 1 adds to that weight, unless the prior or the site's fit says otherwise.
    leeway: float  # How far a site's slope usually strays from the prior's. At 0 it is never fitted.
    least: float  # The lowest slope allowed. One that may go either way differs by site, so no prior is learned.
    raises: str  # A plain reason, true when a value above 0 lifts a hit.
    lowers: str  # Likewise, when a value below 0 lowers one.


SIGNALS: dict[str, Signal] = {}


def declare(
    name: str, weight: Weight, slope: float, leeway: float, least: float = 0, raises: str = "", lowers: str = ""
) -> int:
    """Add a signal, and return its column."""
    column = len(SIGNALS)
    SIGNALS[name] = Signal(
        column=column, weight=weight, slope=slope, leeway=leeway, least=least, raises=raises, lowers=lowers
    )
    return column
