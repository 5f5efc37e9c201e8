import pytest
from click.testing import CliRunner

from reranker.cli import main
from tests.deploy.sites import own_names


@pytest.fixture
def in_cluster(connection, cluster_url):
    with own_names(connection, cluster_url) as settings:
        yield settings


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command in this process and the test's folder, with these settings. It must exit with `status`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **settings):
        variables = {f"RERANKER_{name.upper()}": str(value) for name, value in settings.items()}
        result = CliRunner().invoke(main, list(map(str, arguments)), env=variables, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout or result.stderr

    return run
