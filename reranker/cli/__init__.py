"""The `reranker` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

from typing import Any

import click

from reranker import __version__
from reranker.cli import cluster, data, models, ranking, rollout, serving
from reranker.core.errors import RerankerError


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except RerankerError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands)
@click.version_option(__version__, prog_name="reranker")
def main() -> None:
    """Personalised reranking and expert finding in front of Elasticsearch or OpenSearch.

    Settings come from flags, then RERANKER_* variables, then reranker.toml.
    """


for module in cluster, data, models, ranking, rollout, serving:
    for command in module.COMMANDS:
        main.add_command(command)
