"""Commands that say who gets our order, and whether it helped them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from reranker.cli.common import as_name, json_flag, print_json, with_site

if TYPE_CHECKING:
    from reranker.service.stores import Stores


@click.command()
@click.argument("mode", type=click.Choice(["off", "shadow", "on"]), required=False)
@click.option("--pilot", type=as_name, metavar="USERS", help="With `on`: only for these people, separated by commas.")
@click.option("--share", type=click.FloatRange(0, 1), help="With `on`: only for this share of people, and the pilot.")
@json_flag
@with_site
def mode(stores: Stores, mode: Any, pilot: str | None, share: float | None, as_json: bool) -> None:
    """Show or set the roll-out mode. Shadow logs and learns, but returns the engine's order."""
    from msgspec.structs import replace

    if mode != "on" and (pilot or share is not None):
        raise click.UsageError("--pilot and --share go with `on`.")
    if mode:
        people = [user.strip() for user in (pilot or "").split(",") if user.strip()]
        reach = float(not people) if share is None else share
        stores.shared.broadcast(lambda state: replace(state, mode=mode, pilot=people, share=reach))
    state = stores.shared.read()
    if as_json:
        return print_json({"mode": state.mode, "pilot": state.pilot, "share": state.share})
    limited = f" for {len(state.pilot)} named people and {state.share:.0%} of the rest" if state.share < 1 else ""
    return click.echo(state.mode + limited)


COMMANDS = (mode,)
