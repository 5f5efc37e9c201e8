"""Commands that prepare and check an installation."""

import click

COMMANDS: tuple[click.Command, ...] = ()
