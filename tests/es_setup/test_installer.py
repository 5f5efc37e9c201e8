import pytest
from msgspec.structs import replace

import es_setup
from reranker.core.settings import Settings
from reranker.core.text import LANGUAGES
from reranker.engines.document_index import STEMMED

pytestmark = pytest.mark.needs("templates")


@pytest.fixture
def settings(cluster_url, connection, index_name):
    yield Settings(cluster_url=(cluster_url,), index=index_name, template=index_name, journal_index=f".{index_name}")
    for path in (f"/reranker-{index_name}-1", f"/_scripts/{index_name}", f"/_index_template/reranker-{index_name}"):
        connection.send("DELETE", path)


def actions(changes):
    return [change.action for change in changes]


@pytest.mark.needs("analysis")
def test_installing_and_removing_are_repeatable_and_leave_data_alone(connection, settings):
    connection.call("PUT", f"/{settings.journal_index}/_doc/1", {"kept": True})
    assert actions(es_setup.plan(connection, settings)) == ["create", "create"]
    assert actions(es_setup.install(connection, settings)) == ["create", "create"]
    assert actions(es_setup.install(connection, settings)) == ["unchanged", "unchanged"]
    assert actions(es_setup.install(connection, replace(settings, language="german"))) == ["unchanged", "update"]
    assert actions(es_setup.remove(connection, settings)) == ["delete", "delete"]
    assert actions(es_setup.remove(connection, settings)) == ["unchanged", "unchanged"]
    assert connection.call("GET", f"/{settings.journal_index}/_source/1") == {"kept": True}


def test_our_own_outdated_template_is_replaced(connection, settings):
    script = {"lang": "mustache", "source": es_setup.search_template().replace("200", "150")}
    connection.call("PUT", f"/_scripts/{settings.template}", {"script": script})
    assert actions(es_setup.install(connection, settings))[0] == "update"
    assert actions(es_setup.plan(connection, settings)) == ["unchanged", "unchanged"]


def test_a_sites_templates_are_neither_replaced_nor_removed(connection, settings):
    theirs = {
        f"/_scripts/{settings.template}": {"script": {"lang": "mustache", "source": "{}"}},
        f"/_index_template/reranker-{settings.index}": {"index_patterns": [f"{settings.index}-theirs"]},
    }
    for path, body in theirs.items():
        connection.call("PUT", path, body)
    before = [connection.call("GET", path) for path in theirs]
    assert actions(es_setup.install(connection, settings) + es_setup.remove(connection, settings)) == ["foreign"] * 4
    assert [connection.call("GET", path) for path in theirs] == before


@pytest.mark.needs("analysis")
def test_the_index_template_analyses_in_the_set_language(connection, settings):
    es_setup.install(connection, replace(settings, language="german"))
    index = f"/reranker-{settings.index}-1"
    connection.call("PUT", index)
    tokens = connection.call("POST", f"{index}/_analyze", {"field": "body", "text": "Häuser"})["tokens"]
    assert [token["token"] for token in tokens] == ["haus"]


@pytest.mark.needs("analysis")
def test_the_cluster_has_every_stemmer_that_we_ask_for(connection):
    stemmers = [{"type": "stemmer", "language": language} for language in sorted(STEMMED)]
    assert STEMMED <= LANGUAGES
    assert connection.call("POST", "/_analyze", {"tokenizer": "standard", "filter": stemmers, "text": "x"})["tokens"]
