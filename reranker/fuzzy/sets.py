"""Fuzzy sets, and the variables that they describe in words."""

import math

import msgspec


class FuzzySet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A triangle (foot, peak, foot) or a trapezoid (foot, shoulder, shoulder, foot). Equal points make a sheer edge."""

    name: str
    points: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.points) not in (3, 4) or not all(map(math.isfinite, self.points)):
            raise ValueError(f"set {self.name!r} needs three finite points for a triangle or four for a trapezoid")
        if list(self.points) != sorted(self.points) or self.points[0] == self.points[-1]:
            raise ValueError(f"the points of set {self.name!r} must rise from left to right")

    @property
    def corners(self) -> tuple[float, float, float, float]:
        """The set as a trapezoid: a triangle is one whose shoulders meet."""
        return self.points[0], self.points[1], self.points[-2], self.points[-1]


class Variable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A quantity, such as "user weight", and the sets that name parts of its range, such as "low"."""

    name: str
    sets: tuple[FuzzySet, ...]
    range: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        low, high = self.range
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"the range of {self.name!r} must be two finite numbers, the lower first")
        if not self.sets or len(set(self.labels)) < len(self.sets):
            raise ValueError(f"{self.name!r} needs at least one set, and a different name for each")
        for fuzzy_set in self.sets:
            if fuzzy_set.points[0] >= high or fuzzy_set.points[-1] <= low:
                raise ValueError(f"set {fuzzy_set.name!r} lies outside the range of {self.name!r}")

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(fuzzy_set.name for fuzzy_set in self.sets)
