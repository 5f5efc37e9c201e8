"""Keeps a cluster running between test runs: `python -m perf.servers elasticsearch-9`."""

import signal
from contextlib import suppress

import click

from perf.servers.clusters import node
from perf.servers.distributions import DISTRIBUTIONS
from perf.servers.packages import QUICK_JVM


@click.command()
@click.argument("name", type=click.Choice(list(DISTRIBUTIONS)))
def main(name):
    with node(name, QUICK_JVM) as url, suppress(KeyboardInterrupt):
        click.echo(f"RERANKER_TEST_CLUSTER_URL={url} scripts/test --cluster {name}")
        signal.pause()


main()
