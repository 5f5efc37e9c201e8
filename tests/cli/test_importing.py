"""What `import` says that it understood."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from xlsxwriter import Workbook

from reranker.cli import main
from reranker.service.feedback import import_summary

LOG = """Timestamp,User ID,session,query,doc,rank
2026-03-02 09:00,ana,s1,leave,d1,1
2026-03-04 09:00,bo,s2,leave,gone,2
2026-03-03 09:00,,s3,pay,,
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs.csv").write_text("id,title\nd1,Leave\nd2,Pay\n")
    Path("log.csv").write_text(LOG)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_an_import_ends_with_what_it_understood(run):
    run("index", "docs.csv")
    assert run("import", "log.csv").stdout.splitlines() == [
        "Read 3 events, and stored 3 new.",
        "Columns used: Timestamp (as time), User ID (as user), session (as client), query, doc.",
        "Columns ignored: rank.",
        "Searches: 1. Visits: 2. People: 2. Anonymous browsers or sessions: 1.",
        "Dates: 2026-03-02 to 2026-03-04.",
        "The engine has 1 of the 2 visited documents that were checked (50%).",
    ]


def test_a_dry_run_shows_the_same_and_stores_nothing(run):
    dry = json.loads(run("import", "log.csv", "--dry-run", "--json").stdout)
    assert not list(Path().rglob("journal*"))
    assert json.loads(run("import", "log.csv", "--json").stdout) == dry | {"new": 3}


def test_a_long_import_shows_progress_apart_from_its_result(run, monkeypatch):
    monkeypatch.setattr(import_summary, "PROGRESS_EVERY", 500)
    Path("log.csv").write_text("query,doc,clicks\nleave,d1,1200\n")
    result = run("import", "log.csv", "--json")
    assert result.stderr.splitlines() == ["Read 500 events...", "Read 1,000 events..."]
    assert json.loads(result.stdout)["visits"] == 1200


def test_visits_that_match_no_document_are_told_of_with_an_example_of_each_side(run):
    run("index", "docs.csv")
    Path("log.csv").write_text("query,doc\n" + "leave,https://wiki.example/d1\n" * 725)
    for command in ["import", "log.csv"], ["train"], ["doctor"]:
        told = " ".join(run(*command).stdout.split())
        assert all(part in told for part in ("has none of the 1", "'https://wiki.example/d1'", "'d1'")), told
    assert run("doctor").exit_code == 1


def test_the_page_with_more_clicks_in_the_totals_comes_first(run):
    Path("docs.csv").write_text("id,title\n" + "".join(f"d{number},Leave\n" for number in range(5)))
    Path("log.csv").write_text("date,query,doc,clicks\n2026-03-02,leave,d1,0\n2026-03-02,leave,d3,120\n")
    run("index", "docs.csv"), run("import", "log.csv"), run("train")
    assert json.loads(run("search", "leave", "--json").stdout)["hits"][0]["_id"] == "d3"


def test_indexing_a_workbook_names_the_sheets_that_it_left_out(run):
    with Workbook("docs.xlsx") as book:
        for name, header in ("Pages", ["id", "title", "body"]), ("Forms", ["id", "title"]):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, header)
            sheet.write_row(1, 0, [name] * len(header))
    result = run("index", "docs.xlsx")
    assert result.stdout == "Indexed 1 documents.\n"
    assert result.stderr == "Left out, sheet with other columns, 'Forms': 1.\n"
