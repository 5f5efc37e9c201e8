"""The code of docs/recipes.md, with the real packages. Each searches, reports the fourth hit, and searches again."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from perf.installation import Installation
from perf.servers.packages import cached, installed

pytestmark = pytest.mark.needs("recipes")

FOLDER = Path(__file__).parent
PAGE = FOLDER.parents[1] / "docs/recipes.md"
KEYS = {"api_key": "the API key", "search_key": "the search key"}
QUIET = {"LANGSMITH_TRACING": "false", "npm_config_update_notifier": "false"}


def blocks(heading):
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


def run(*command, folder=None, **variables):
    environment = os.environ | QUIET | {"PYTHONPATH": ""} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def python_with(*packages):
    def install(folder):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "--no-compile", *packages)

    return cached("+".join(packages).replace("*", "x"), install) / "bin/python"


@pytest.fixture
def site(tmp_path, cluster_url, index_name):
    return Installation(tmp_path / "site", cluster_url=cluster_url, index=index_name, **KEYS)


@pytest.fixture
def documents(connection, index_name):
    for number in range(8):
        source = {"title": f"Leave rules {number}", "body": "Forms and dates."}
        connection.call("PUT", f"/{index_name}/_doc/d{number}?refresh=true", source)


def check(site, key, *command):
    """The program prints Ana's results, the one that she opened, and then her results and Bo's."""
    with site.serving() as served:
        output = run(*command, folder=site.folder, SEARCH_URL=served.url, SEARCH_KEY=KEYS[key])
    before, opened, after, colleagues = json.loads(output.splitlines()[-1])
    assert before.index(opened) > 0
    assert (after[0], colleagues) == (opened, before)
    events = list(map(json.loads, site.run("export").splitlines()))
    assert [(event["doc"], event["query"]) for event in events if event["type"] == "visit"] == [(opened, "leave")]


def test_search_ui(site, documents, index_name):
    node, packages = (
        installed("nodejs", "22") / "bin",
        ["@elastic/search-ui@1", "@elastic/search-ui-elasticsearch-connector@1"],
    )
    path = f"{node}{os.pathsep}{os.environ['PATH']}"
    run(node / "npm", "install", "--no-audit", "--ignore-scripts", "--prefix", site.folder, *packages, PATH=path)
    (site.folder / "recipe.mjs").write_text(blocks("Search UI")[0] + (FOLDER / "search_ui.mjs").read_text())
    check(site, "search_key", node / "node", "recipe.mjs", index_name)


@pytest.mark.needs("opensearch")
def test_wagtail(tmp_path, cluster_url, index_name):
    site = Installation(tmp_path / "site", cluster_url=cluster_url, index=f"{index_name}wagtailcore_page", **KEYS)
    for name, code in zip(("settings.py", "search.py"), blocks("Wagtail"), strict=True):
        (site.folder / name).write_text(code)
    python = python_with("wagtail==8.*", "opensearch-py==3.*")
    check(site, "api_key", python, "-c", (FOLDER / "wagtail_site.py").read_text(), index_name)


def test_langchain(site, documents, index_name):
    (site.folder / "recipe.py").write_text(blocks("LangChain")[0])
    python = python_with("langchain-elasticsearch==1.*", "requests")
    check(site, "search_key", python, "-c", (FOLDER / "langchain_app.py").read_text(), index_name)
