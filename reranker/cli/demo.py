"""The demo command."""

import click

COMMANDS: tuple[click.Command, ...] = ()
