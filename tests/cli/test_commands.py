import gzip
import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

from perf.installation import Installation
from perf.servers import wait_until
from reranker.cli import main
from reranker.cli.ranking import METHOD
from reranker.core.settings import Method
from tests.worker import IDS, crowd

DOCUMENTS = [{"id": id, "title": f"[bold]Parental leave {id}", "body": "leave " * (10 - n)} for n, id in enumerate(IDS)]
EVENTS = crowd("d5", people=60, task="onboarding")


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("docs.jsonl", DOCUMENTS)
    write("events.jsonl", EVENTS)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture
def loaded(run):
    assert run("index", "docs.jsonl", "--json") == {"indexed": 10}
    assert run("import", "events.jsonl", "--json").items() >= {"read": 120, "new": 120}.items()
    return run


def test_from_files_to_a_better_order(loaded):
    assert loaded("search", "parental leave", "--json")["hits"][0]["_id"] != "d5"
    brief, report = loaded("train"), loaded("train", "--rules")
    assert (brief.splitlines()[1], "if task weight is" in brief) == ("Reranking helps.", False)
    for expected in "R²", "if task weight is", "majority baseline", "before", "after":
        assert expected in report
    assert loaded("search", "parental leave", "--json")["hits"][0]["_id"] == "d5"
    explained = loaded("search", "parental leave", "--explain", "--task", "onboarding")
    assert "similar_query_visits" in explained
    assert "[bold]Parental leave d5" in explained


def test_models_lists_generations_and_rolls_back(loaded):
    first, second = (loaded("train", "--json")["id"] for _ in range(2))
    assert loaded("models", "--json")["serving"] == second
    assert loaded("models", "--rollback", "--json")["serving"] == first
    assert "no earlier generation" in loaded("models", "--rollback", fails=True)
    assert loaded("models", "--rollback", second, "--json")["serving"] == second
    assert "nonsense" in loaded("models", "--rollback", "nonsense", fails=True)


def test_importing_again_or_importing_an_export_changes_nothing(loaded):
    before = loaded("export")
    assert loaded("import", "events.jsonl", "--json")["new"] == 0
    loaded("export", "--output", "all.jsonl.gz")
    assert gzip.decompress(Path("all.jsonl.gz").read_bytes()).decode() == before
    loaded("export", "--format", "csv", "--output", "all.csv")
    for file in "all.jsonl.gz", "all.csv":
        loaded("import", file)
    assert loaded("export") == before
    assert len(before.splitlines()) == 120
    assert {Path(file).stat().st_mode & 0o777 for file in ("all.jsonl.gz", "all.csv")} == {0o600}


def test_an_empty_name_changes_nothing(run):
    run("mode", "shadow")
    assert "names nobody" in run("mode", "on", "--pilot", "", fails=True)
    assert "names nobody" in run("forget", "", fails=True)
    assert (run("mode", "--json")["mode"], run("export")) == ("shadow", "")


def test_a_query_in_another_encoding_is_searched_for_what_can_be_read(loaded):
    assert loaded("search", "leave caf\udce9", "--user", "bj\udcf8rn", "--json")["hits"]


def test_a_bad_line_is_named_and_nothing_is_stored(run):
    write("bad.jsonl", [*EVENTS[:2], EVENTS[1] | {"rating": 11}])
    message = run("import", "events.jsonl", "bad.jsonl", fails=True)
    assert all(part in message for part in ("bad.jsonl", "line 3", "rating"))
    assert run("export") == ""
    write("bad.jsonl", [DOCUMENTS[0], {"title": "No id"}])
    assert "line 2" in run("index", "docs.jsonl", "bad.jsonl", fails=True)
    assert run("search", "leave", "--json")["hits"] == []


def test_evaluate_holds_out_the_latest_feedback(loaded):
    methods = loaded("evaluate", "--json")["methods"]
    assert list(methods) == ["engine", *get_args(Method)] == ["engine", *METHOD.choices]
    assert methods["engine"]["ndcg"] == pytest.approx(0.3562, abs=1e-4)  # The one visited hit is sixth: 1 / log2(7).
    assert methods["auto"]["ndcg"] == methods["thesis"]["ndcg"] == 1
    assert loaded("models", "--json")["generations"] == []


def test_evaluate_on_a_pack(run):
    write("test.jsonl", [{"query": "parental leave", "hits": IDS, "grades": {"d5": 1, "elsewhere": 1}}] * 2)
    auto = run("evaluate", ".", "--method", "auto", "--json")["methods"]["auto"]
    assert (auto["ndcg"], auto["map"], auto["precision"], auto["recall"]) == (1, 0.5, 0.1, 0.5)
    assert auto["bands"]["1-10"] == auto["bands"]["not retrieved"] == 0.5
    assert "+0.644" in run("evaluate", ".")
    write("test.jsonl", [{"query": "q", "hits": IDS}])
    assert "line 1" in run("evaluate", ".", fails=True)


def test_with_no_feedback_commands_say_so(run):
    assert "no visits" in run("train")
    assert "The journal has 0" in run("evaluate", fails=True)


def test_mode_can_be_limited_to_a_pilot(run):
    assert run("mode") == "on\n"
    assert run("mode", "on", "--pilot", "ana,bo", "--json") == {"mode": "on", "pilot": ["ana", "bo"], "share": 0}
    assert run("mode", "shadow") == "shadow\n"


def test_forget_leaves_no_generation_that_knew_the_person(loaded):
    before = loaded("train", "--json")["id"]
    assert loaded("forget", "p59", "--json") == {"erased": 2}
    (kept,) = loaded("models", "--json")["generations"]
    assert (kept["id"] != before, kept["report"]["people"]) == (True, 59)
    assert "p59" not in loaded("export")


def test_train_every_keeps_training_and_the_cron_script_trains_once(loaded, tmp_path):
    stores = Installation(tmp_path, data_dir=tmp_path / "reranker-data")
    script = Path(__file__).parents[2] / "scripts/retrain"
    once = subprocess.run([script], env=stores.environment, capture_output=True, text=True, check=True)
    assert (once.stdout.startswith("Published"), once.stderr) == (True, "")
    with stores.start("train", "--every", "0.1s", stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: len(loaded("models", "--json")["generations"]) >= 3, seconds=90)
        finally:
            process.terminate()


def test_serving_loads_none_of_the_training_libraries_and_help_loads_nothing_heavy():
    def loaded_by(module):
        code = f"import sys, {module}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not loaded_by("reranker.web.server") & {"scipy.sparse", "sklearn", "joblib", "reranker.training.training"}
    assert not loaded_by("reranker.cli") & {"numpy", "flask", "msgspec", "rich"}
