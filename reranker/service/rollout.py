"""Who gets our order: everyone, a pilot, a share of people, or nobody."""

from collections.abc import Sequence

from msgspec.structs import replace

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings
from reranker.service.state import Mode, State
from reranker.service.stores import Stores


def set_mode(
    stores: Stores, mode: Mode, pilot: Sequence[str] = (), share: float | None = None, interleave: float | None = None
) -> State:
    """Replace the whole roll-out, on every worker. A pilot with no share leaves everyone else in shadow."""
    if mode != "on" and (pilot or share is not None or interleave is not None):
        raise InvalidInput("A pilot, a share and interleaving go with the mode `on`.")
    reach = float(not pilot) if share is None else share
    return stores.shared.broadcast(
        lambda state: replace(state, mode=mode, pilot=list(pilot), share=reach, interleave=interleave)
    )


def interleaved_share(state: State, settings: Settings) -> float:
    if state.mode != "on":
        return 0.0
    return settings.interleave if state.interleave is None else state.interleave


def describe_mode(state: State, settings: Settings) -> str:
    """Such as "shadow", or "on for ana and 50% of other people, and shadow for the rest"."""
    words: str = state.mode
    if state.mode == "on" and state.share < 1:
        some = [f"{100 * state.share:g}% of {'other ' if state.pilot else ''}people"] if state.share else []
        reached = " and ".join(filter(None, [", ".join(state.pilot), *some]))
        words += f" for {reached or 'nobody'}, and shadow for the rest"
    if interleave := interleaved_share(state, settings):
        words += f", with {100 * interleave:g}% of reranked searches interleaved"
    return words
