"""Will et al.'s fusion of the lists that their three engines propose."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def fuse(proposals: Mapping[str, Sequence[Item]]) -> dict[Item, list[str]]:
    """Each item with the engines that proposed it: by how many did, then by the sum of its positions."""
    engines: dict[Item, list[str]] = defaultdict(list)
    positions: dict[Item, int] = defaultdict(int)
    for engine, items in proposals.items():
        for position, item in enumerate(items, start=1):
            engines[item].append(engine)
            positions[item] += position
    return {item: engines[item] for item in sorted(engines, key=lambda item: (-len(engines[item]), positions[item]))}
