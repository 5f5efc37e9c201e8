"""The ways in which the package is installed: by the Dockerfile, with compose, and from git."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import pytest

from perf.installation import Served
from perf.servers import wait_until
from perf.servers.packages import installed
from reranker.core.settings import load_settings
from tests.deploy.dockerfile import CHECKOUT, Image
from tests.deploy.sites import DOCUMENTS, rerank, saved, visit
from tests.worker import crowd, reading

PACKAGES = "reranker", "es_setup"


def package_files(folder):
    paths = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {str(path.relative_to(folder)) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture
def image():
    with TemporaryDirectory(prefix="reranker-image-") as folder:  # Another user could not enter pytest's folders.
        Path(folder).chmod(0o755)
        image = Image(Path(folder))
        image.build()
        yield image


def test_the_dockerfiles_steps_give_a_whole_package_that_trains_and_serves_without_compiling(image):
    [site_packages] = image.root.glob("opt/reranker/lib/*/site-packages")
    assert package_files(site_packages) == package_files(image.root / "usr/src/reranker")
    for source in site_packages.glob("reranker/**/*.py"):  # An image's layers keep only whole seconds.
        os.utime(source, (int(source.stat().st_mtime),) * 2)

    def compiled():
        return {file: file.stat().st_mtime_ns for file in image.root.rglob("*.nb[ci]")}

    built, reranker, health_check = compiled(), image.declared["ENTRYPOINT"], image.declared["HEALTHCHECK"]
    image.run(*reranker, "index", saved(image.root / "documents.jsonl", DOCUMENTS))
    history = [*crowd("d7", task="hiring"), *reading("ana", "d2", rating=3)]
    image.run(*reranker, "import", saved(image.root / "history.jsonl", history))
    assert "data loaded from" in image.run(*reranker, "train", variables={"NUMBA_DEBUG_CACHE": "1"})

    image.run(*health_check, status=1)
    key = {"X-Reranker-Key": "a key of this test's own"}
    with TemporaryFile("w+") as log:
        variables = {"RERANKER_API_KEY": key["X-Reranker-Key"], "RERANKER_EXPLORATION": "0"}
        process = image.start(*reranker, *image.declared["CMD"], variables=variables, stdout=log, stderr=log)
        try:
            host = Served(f"http://127.0.0.1:{image.declared['EXPOSE']}", process, log)
            wait_until(host.is_up, seconds=120)
            image.run(*health_check)
            visit(host, "bo", "d7", headers=key)
            assert rerank(host, headers=key, user="bo", explain=True)["hits"][0]["_id"] == "d7"
            assert host.call("POST", "/_rerank/search", {"query": "leave", "user": "bo"}, key)["reranked"]
            assert host.call("GET", "/_rerank/related?doc=d7&user=bo", headers=key)["hits"]
        finally:
            process.terminate()
            process.wait(40)
    assert process.returncode == 0
    assert compiled() == built
    assert Path(image.declared["VOLUME"], "journal.sqlite").stat().st_uid == int(image.run("id", "-u"))
    assert image.declared["USER"].split(":")[0] not in ("0", "root")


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
