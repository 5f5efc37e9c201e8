"""A single node of Elasticsearch or OpenSearch."""

import json
import os
import re
import shutil
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from perf.servers import security
from perf.servers.distributions import DISTRIBUTIONS
from perf.servers.packages import ROOT
from perf.servers.processes import Server, free_ports

NOBODY = 65534


def cluster(name="opensearch", **options):
    """Gives RERANKER_TEST_CLUSTER_URL if that is set, and otherwise the URL of a new node."""
    given = os.environ.get("RERANKER_TEST_CLUSTER_URL")
    return nullcontext(given) if given else node(name, **options)


@contextmanager
def node(name, java_options=""):
    """Gives the URL of a node of one of the `DISTRIBUTIONS`."""
    distribution = DISTRIBUTIONS[name]
    home, java = distribution.install()
    port, transport_port = free_ports(2)
    url = f"{'https' if distribution.secured else 'http'}://127.0.0.1:{port}"
    with TemporaryDirectory(prefix=f"reranker-{name}-", dir="/tmp" if ROOT else None) as temporary:
        folder = Path(temporary)
        _configure(folder, home, distribution, port, transport_port)
        java_options = f"-Xms512m -Xmx512m {java_options}"
        variables = {
            "TMPDIR": folder / "tmp",
            "JAVA_HOME": java,
            "JAVA_OPTS": java_options,
            "PATH_CONF": folder / "config",
        }
        prefix = "ES" if distribution.product == "elasticsearch" else "OPENSEARCH"
        environment = {f"{prefix}_{variable}": str(value) for variable, value in variables.items()}
        environment |= {"PATH": os.environ["PATH"], "TMPDIR": str(folder / "tmp")}
        user = {}
        if ROOT:  # Neither product will run as root.
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
        with Server([home / "bin" / distribution.product], folder, lambda: _is_healthy(url), env=environment, **user):
            yield url


def _configure(folder, home, distribution, port, transport_port):
    (folder / "tmp").mkdir()
    config = shutil.copytree(home / "config", folder / "config")
    options = config / "jvm.options"
    options.write_text(re.sub(r"(?m)^.*logs/.*$", "", options.read_text()))  # The home folder is read-only.
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": transport_port,
        "path.data": str(folder / "data"),
        "path.logs": str(folder / "logs"),
        "cluster.routing.allocation.disk.threshold_enabled": False,
        # On a small heap this breaker trips on garbage that has not been collected yet.
        "indices.breaker.total.use_real_memory": False,
    }
    if distribution.secured:
        settings |= security.secure(config, distribution.product)
    (config / f"{distribution.product}.yml").write_text(json.dumps(settings))


def _is_healthy(url):
    try:
        return security.request("GET", f"{url}/_cluster/health?wait_for_status=yellow").status == 200
    except urllib3.exceptions.HTTPError:
        time.sleep(0.3)  # Loading the CA for each try would take a core from the starting node.
        return False
