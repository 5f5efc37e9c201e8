"""Team-draft interleaving (Radlinski, Kurup and Joachims, 2008) of the engine's order and ours."""

from collections.abc import Sequence
from random import Random

from reranker.core.events import Team


def team_draft(engine: Sequence[int], ours: Sequence[int], chance: Random) -> tuple[list[int], list[Team]]:
    """The two take turns to pick their best hit not yet picked, and a coin says who goes first in each round."""
    wishes = {"engine": iter(engine), "reranker": iter(ours)}
    picked: dict[int, Team] = {}
    while len(picked) < len(engine):
        teams: list[Team] = ["engine", "reranker"]
        chance.shuffle(teams)
        for team in teams[: len(engine) - len(picked)]:
            picked[next(hit for hit in wishes[team] if hit not in picked)] = team
    return list(picked), list(picked.values())
