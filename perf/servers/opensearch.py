"""A single OpenSearch node, without security."""

import json
import os
import shutil
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from perf.servers.packages import ROOT, installed
from perf.servers.processes import Server, free_ports

NOBODY = 65534


def cluster(**options):
    """Gives RERANKER_TEST_CLUSTER_URL if that is set, and otherwise the URL of a new OpenSearch."""
    given = os.environ.get("RERANKER_TEST_CLUSTER_URL")
    return nullcontext(given) if given else opensearch(**options)


@contextmanager
def opensearch(version=None, heap="512m"):
    """Gives the node's URL."""
    version = version or os.environ.get("RERANKER_TEST_OPENSEARCH") or "3.5"
    # OpenSearch 2 needs the security manager, which later Javas have dropped.
    prefix = installed("opensearch", version, "openjdk 21.*" if version.startswith("2") else "openjdk")
    home = prefix / "libexec/opensearch"
    if not (home / "plugins").exists():  # The package lacks it, and the node will not start without it.
        (home / "plugins").mkdir(exist_ok=True)
        (home / "plugins").chmod(0o755)
    port, transport_port = free_ports(2)
    url = f"http://127.0.0.1:{port}"
    with TemporaryDirectory(prefix="reranker-opensearch-", dir="/tmp" if ROOT else None) as name:
        folder = Path(name)
        _configure(folder, home, port, transport_port)
        environment = {
            "PATH": os.environ["PATH"],
            "TMPDIR": name,
            "OPENSEARCH_TMPDIR": name,
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
            "OPENSEARCH_PATH_CONF": str(folder / "config"),
        }
        user = {}
        if ROOT:  # OpenSearch refuses to run as root.
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
        with Server([home / "bin/opensearch"], folder, lambda: _is_healthy(url), env=environment, **user):
            yield url


def _configure(folder, home, port, transport_port):
    config = shutil.copytree(home / "config", folder / "config")
    options = config / "jvm.options"
    options.write_text(options.read_text().replace("logs/", f"{folder}/"))
    node = {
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
    (config / "opensearch.yml").write_text(json.dumps(node))


def _is_healthy(url):
    try:
        return urllib3.request("GET", f"{url}/_cluster/health?wait_for_status=yellow", retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False
