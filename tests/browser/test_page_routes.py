"""The pages' own routes, without a browser."""

import pytest

from reranker.core.errors import InvalidInput
from reranker.web.directory import read_directory
from reranker.web.metrics import Metrics
from reranker.web.pages.operating import SNAPSHOTS, OutcomeHistory
from tests.browser.sites import API_KEY

API = "/_rerank/ui/api"
OPERATORS = {f"{API}/{name}" for name in ("traffic", "generations", "rollback", "train", "mode", "report", "rules")}


def test_files_need_no_key_and_every_route_with_data_does(service):
    client = service.worker.client
    for path in "ui/", "ui/operator", "ui/static/main.js", "tracker.js":
        with client.get(f"/_rerank/{path}") as response:
            assert response.status_code == 200
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    rules = [rule for rule in service.worker.app.url_map.iter_rules() if rule.rule.startswith(API)]
    assert {rule.rule for rule in rules} > OPERATORS
    for rule in rules:
        method = "POST" if "POST" in rule.methods else "GET"
        assert client.open(rule.rule, method=method).status_code == 401, rule
        for headers in {"X-Reranker-Key": API_KEY}, {"X-Reranker-Token": service.token("ana")}:
            refused = client.open(rule.rule, method=method, headers=headers).status_code == 403
            assert refused == (rule.rule in OPERATORS), rule


def test_documents_are_read_with_the_tokens_filter(service):
    headers = {"X-Reranker-Token": service.token("ana", {"term": {"type": "policy"}})}

    def get(path):
        return service.worker.client.get(f"{API}/{path}", headers=headers)

    assert get("types?q=leave").json == ["policy"]
    assert [hit["_id"] for hit in get("engine-order?q=leave").json] == ["d0", "d3", "d6", "d9", "d12"]
    assert get("document?doc=d0").json["hit"]["_id"] == "d0"
    assert get("document?doc=d1").status_code == 404
    assert get("document?doc=d1").json == get("document?doc=missing").json
    assert get("session").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("text", "problem"),
    [('people = [{id = "a", name = "A", url = "javascript:x"}]', "url"), ('people = [{id = "a"}]', "name"), ("[", "")],
)
def test_a_bad_people_file_is_refused_with_its_name_and_the_field(tmp_path, text, problem):
    (tmp_path / "people.toml").write_text(text)
    with pytest.raises(InvalidInput, match=rf"people\.toml.*{problem}"):
        read_directory(tmp_path / "people.toml")


def test_recent_searches_are_those_of_the_last_day(service):
    history = OutcomeHistory(metrics := Metrics(service.worker.settings.data_dir))
    for outcome in ["no_evidence"] * 5 + ["reranked"] * (SNAPSHOTS - 2) + ["sorted"]:
        metrics.count("proxy", 200, (outcome,), False, 0.001)
        history.take_snapshot()
    recent = history.recent(metrics.traffic())
    (cause,) = recent["unranked"]
    assert (recent["searches"], cause["searches"], cause["passed_through"]) == (SNAPSHOTS - 1, 1, True)
