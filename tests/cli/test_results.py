"""The commands that measure."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from reranker.cli import main
from tests.worker import IDS, crowd


@pytest.fixture
def printed(tmp_path, monkeypatch):
    """What a command prints once these events have been imported."""
    monkeypatch.chdir(tmp_path)

    def printed(events, *arguments):
        Path("events.jsonl").write_text("\n".join(map(json.dumps, events)))
        assert CliRunner().invoke(main, ["import", "events.jsonl"]).exit_code == 0
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    return printed


def test_evaluate_gives_no_recall_where_only_the_first_ten_were_shown(printed):
    hits = [f"d{number}" for number in range(40)]
    events = [event | {"hits": hits} if event["type"] == "search" else event for event in crowd("d5", people=60)]
    text = printed(events, "evaluate", "--method", "auto")
    assert "can be judged: 10.0 of 40.0" in text
    assert [word for word in ("Recall", "1-10") if word in text] == []


def test_report_gives_each_arm_and_says_how_to_get_a_verdict(printed):
    search = {"type": "search", "query": "leave", "shown": IDS, "arm": "control"}
    events = [search | {"id": "a"}, search | {"id": "b"}, {"type": "visit", "search": "a", "doc": "d1"}]
    control = json.loads(printed(events, "report", "--json"))["arms"]["control"]
    assert (control["searches"], control["click_rate"], control["mrr"]) == (2, 0.5, 0.25)
    assert "mode on --share 0.5" in " ".join(printed(events, "report").split())


def test_report_lists_the_days_and_the_queries_that_fail(printed):
    events = [{"type": "search", "query": "bikes", "user": user, "shown": IDS, "arm": "control"} for user in "abc"]
    text = " ".join(printed(events, "report").split())
    assert "control 3 3 0.000 0.0% 100.0%" in text
    assert text.endswith("bikes 3 0")


def test_a_pack_of_experts_is_not_judged_by_a_method_that_names_none(printed):
    Path("docs.jsonl").write_text(json.dumps({"id": "d5", "title": "Parental leave"}))
    Path("test.jsonl").write_text(json.dumps({"query": "leave", "hits": ["d5"], "expert_grades": {"p0": 1}}))
    assert "auto" in printed(crowd("d5"), "evaluate", ".")
    assert "only the methods" in CliRunner().invoke(main, ["evaluate", ".", "--method", "content"]).stderr
