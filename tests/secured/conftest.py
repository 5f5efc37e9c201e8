"""An installation on a secured cluster, in which each party holds only the role that `setup --role` prints."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from perf.servers.security import account, certificate_authority
from reranker.cli import main
from reranker.cluster.connection import authorization
from reranker.core.settings import load_settings
from tests.deploy.sites import own_names, saved
from tests.worker import Worker, crowd

TEAMS = {"ana": "law", "bo": "pay"}
DOCUMENTS = [
    {"id": f"{team}{n}", "title": f"Leave rules {n}", "body": "Leave forms.", "team": team, "author": f"{team}-writer"}
    | {"type": "page", "date": "2026-01-05"}
    for n in range(10)
    for team in TEAMS.values()
]
FAVOURITES = {team: f"{team}3" for team in TEAMS.values()}


class SecuredSite:
    def __init__(self, folder, names, product):
        self._names, self._product, self.index = names, product, names["index"]
        settings = names | {"data_dir": folder, "journal": "cluster", "cluster_ca": certificate_authority()}
        self._variables = {f"RERANKER_{name.upper()}": str(value) for name, value in settings.items()}
        self.setup, self.service = self.account("setup", "setup"), self.account("service", "service")
        self.people = {person: self.account(person, "search", team) for person, team in TEAMS.items()}

    def account(self, name, purpose, team=None):
        """With a team, document-level security shows it only that team's documents."""
        role = json.loads(self.run("setup", "--role", self._product, "--for", purpose))
        if team:
            _, [grant] = role.values()
            grant["dls" if self._product == "opensearch" else "query"] = json.dumps({"term": {"team": team}})
        return account(self._names["cluster_url"], self._product, f"{self.index}-{name}", role)

    def run(self, *arguments, auth="", status=0, **settings):
        variables = {f"RERANKER_{name.upper()}": value for name, value in (settings | {"cluster_auth": auth}).items()}
        result = CliRunner().invoke(
            main, [*map(str, arguments)], env=self._variables | variables, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.stdout or result.stderr

    def worker(self):
        return Worker(load_settings(environment=self._variables, cluster_auth=self.service, window=8))

    def headers(self, person):
        return authorization(self.people[person]) | {"X-Reranker-User": person}


@pytest.fixture(scope="package")
def site(tmp_path_factory, connection, cluster_url, distribution):
    """Set up, filled and trained. In each team, colleagues have found one document useful."""
    folder = tmp_path_factory.mktemp("secured")
    with own_names(connection, cluster_url) as names:
        site = SecuredSite(folder / "data", names, distribution.product)
        if "templates" in distribution.features:
            site.run("setup", auth=site.setup)
        site.run("index", saved(folder / "documents.jsonl", DOCUMENTS), auth=site.setup)
        history = [
            event | ({"user": f"{team}-{event['user']}"} if "user" in event else {})
            for team, favourite in FAVOURITES.items()
            for event in crowd(favourite, query="leave", hits=[f"{team}{n}" for n in range(10)])
        ]
        site.run("import", saved(folder / "history.jsonl", history), auth=site.service)
        site.run("train", auth=site.service)
        yield site


@pytest.fixture(scope="package")
def worker(site):
    worker = site.worker()
    with closing(worker.service):
        yield worker
