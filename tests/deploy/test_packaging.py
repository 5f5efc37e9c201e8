"""The ways in which the package is installed: from git, and with compose."""

import json
import os
import subprocess
import sys
from pathlib import Path

from perf.servers.packages import installed
from reranker.core.settings import load_settings

CHECKOUT = Path(__file__).parents[2]
PACKAGES = "reranker", "es_setup"


def package_files(folder):
    paths = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {str(path.relative_to(folder)) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_pip_installs_every_committed_file_from_git(tmp_path):
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, f"git+{CHECKOUT.as_uri()}")
    committed = output("git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES, cwd=CHECKOUT)
    assert package_files(tmp_path) == set(committed.splitlines())
    assert "doctor" in output(tmp_path / "bin/reranker", "--help", cwd=tmp_path, env={"PYTHONPATH": tmp_path})


def test_compose_needs_keys_and_publishes_only_the_service():
    compose = installed("docker-compose", "5") / "bin/docker-compose"
    command = compose, "--env-file", os.devnull, "config", "--format", "json"
    keys = {"RERANKER_API_KEY": "a" * 16, "RERANKER_ADMIN_KEY": "b" * 16}
    for name in keys:
        refused = subprocess.run(command, cwd=CHECKOUT, env=keys | {name: ""}, capture_output=True, text=True)
        assert refused.returncode
        assert name in refused.stderr

    services = json.loads(output(*command, cwd=CHECKOUT, env=keys))["services"]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("reranker", "127.0.0.1")]
    ours = [load_settings(environment=services[name]["environment"]) for name in ("reranker", "trainer", "setup")]
    assert len({(each.cluster_url, each.redis_url, each.journal, each.index) for each in ours}) == 1
    assert ours[0].journal == "cluster"
