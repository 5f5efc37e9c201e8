"""Click logs in their three shapes, in any kind of file."""

import io
import json
import zipfile
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from reranker.core.errors import InvalidInput
from reranker.core.events import Search, Visit, seal
from reranker.core.history import History
from reranker.formats import Notes, ReadOptions, read_documents, read_events

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC)


def history(*imports):
    return History.of(seal(event, NINE)[1] for events in imports for event in events)


def visited(*imports):
    return Counter(visit.doc for visit in history(*imports).visits)


def fingerprints(events):
    return [seal(event, NINE)[0] for event in events]


@pytest.mark.parametrize(
    "content",
    [
        "date,query,doc,clicks\n2026-03-02,leave,d2,1200\n2026-03-02,leave,d7,0\n",
        'Query,Page,Clicks,Impressions,CTR,Position\nleave,d2,"1,200",9000,13%,2.1\nleave,d7,0,9000,0%,1\n',
        "query;doc;device;clicks\nleave;d2;phone;100\nleave;d2;desk;1.100\nleave;d7;desk;\nTotal;;;1.200\n",
        "# Report\n# 20260301-20260331\n\nSearch term,Page path,Views,Total users\n,,1200,9,Grand total\n"
        "leave,d2,1200,9\n",
        "timestamp,query,doc,clicks,impressions\n2026-03-02 09:00,leave,d2,1200,5000\n",
        '{"query": "leave", "doc": "d2", "count": 1200}\n{"query": "leave", "doc": "d7", "count": 0}',
    ],
)
def test_totals_are_that_many_visits_and_zero_is_none(read, content):
    events = read(content, "log")
    assert visited(events, read(content, "log")) == {"d2": 1200}
    assert {(type(event), event.query, event.clicks) for event in events} == {(Visit, "leave", None)}


def test_each_months_totals_count_and_a_persons_zero_is_no_visit(read):
    assert visited(*(read(f"month,query,doc,clicks\n2026-0{month},x,a,2\n") for month in "34")) == {"a": 4}
    assert visited(read("user,query,doc,count\nana,x,a,0\nana,x,b,5\n")) == {"b": 1}


def test_clicks_stay_a_signal_where_a_row_is_one_visit(read):
    assert read("user,query,doc,clicks,dwell\nana,x,a,3,\nana,x,b,0,40\nana,x,c,0,0\n") == [
        Visit(user="ana", query="x", doc="a", clicks=3),
        Visit(user="ana", query="x", doc="b", clicks=0, dwell=40),
    ]
    assert read("query,doc,clicks,scrolls\nx,a,3,2\n") == [Visit(query="x", doc="a", clicks=3, scrolls=2)]


def test_clicks_that_could_be_either_need_a_flag(read):
    content = "time,query,doc,clicks\n2026-03-02 09:00,x,a,3\n"
    with pytest.raises(InvalidInput, match=r"could be a total.*--column 'count=clicks'"):
        read(content)
    assert visited(read(content, column=["count=clicks"])) == {"a": 3}
    assert read(content, column=["count="]) == [Visit(time=NINE, query="x", doc="a", clicks=3)]


@pytest.mark.parametrize("count", ["-1", "2.5", "1e12", "many"])
def test_a_total_is_a_whole_number_within_the_limit(read, count):
    with pytest.raises(InvalidInput, match="line 2: `count`"):
        read(f"query,doc,clicks\nx,a,{count}\n")


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("remarks", ["checked"] * 4),
        ("session", ["s1", "s2", "s3", "s4"]),
        ("Session ID", ["s1"] * 4),
        ("date", ["2026-03-02"] * 4),
        ("user,date", ["ana,2026-03-02"] * 4),
        ("time,client_id", [f"2026-03-02 09:00:07,{client}" for client in "abca"]),
    ],
)
def test_each_row_is_a_click_and_importing_again_adds_none(read, column, cells):
    rows = [f"leave,{doc},{cell}" for doc, cell in zip(["d2", "d2", "d2", "d7"], cells, strict=True)]
    once, again = (read("\n".join([f"query,doc,{column}", *order])) for order in (rows, rows[::-1]))
    assert visited(once) == {"d2": 3, "d7": 1}
    assert set(fingerprints(once)) == set(fingerprints(again))


def test_a_row_with_an_exact_time_that_is_logged_twice_counts_once(read):
    assert visited(read("time,user,query,doc\n" + "2026-03-02 09:00:07,ana,x,a\n2026-03-02 09:00:07,,x,b\n" * 2)) == {
        "a": 1,
        "b": 1,
    }


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 3)), min_size=1, max_size=6))
def test_totals_and_a_row_for_each_click_give_the_same_events(saved, totals):
    rows = {
        "query,doc,clicks": [f"x,{doc},{count}" for doc, count in totals],
        "query,doc": [f"x,{doc}" for doc, count in totals for _ in range(count)],
    }
    summed, single = (list(read_events(saved("\n".join([top, *rows[top]])), ReadOptions())) for top in rows)
    assert summed == single


def test_a_client_and_groups_are_read_without_changing_the_fingerprint(read):
    [visit] = read("time,user,query,doc,client,session_id,groups\n2026-03-02 09:00,ana,x,a,web,s1,Human Resources\n")
    assert (visit.client, visit.groups) == ("s1", ["Human Resources"])
    assert fingerprints([visit]) == fingerprints([Visit(time=NINE, user="ana", query="x", doc="a")])


@pytest.mark.parametrize(
    "content",
    [
        "query,shown,doc\nleave,d7;d2;d9,d2;d9\n",
        'search_id,query,shown,doc,clicks\ns1,leave,"[""d7"",""d2"",""d9""]",d2|d9,2\n',
        'id,time,user,query,results,clicks\n1,2026-03-02 09:00:07,ana,leave,"d7, d2, d9","d2, d9"\n',
        "query,shown,clicked\nleave,d7|d2|d9,0|1|1\n",
        '{"query": "leave", "shown": ["d7", "d2", "d9"], "clicked_ids": ["d2", "d9"]}',
    ],
)
def test_a_row_for_a_search_gives_its_list_and_a_visit_for_each_click(read, content):
    found = history(read(content, "log"), read(content, "log"))
    [search] = found.searches
    assert (search.query, search.shown) == ("leave", ["d7", "d2", "d9"])
    assert sorted((visit.doc, visit.search) for visit in found.visits) == [("d2", search.id), ("d9", search.id)]


def test_like_rows_for_searches_each_count_and_each_click_has_its_own_dwell(read):
    found = history(read("query,hits,doc,dwell\n" + "x,a|b,a|b,5|40\n" * 2 + "x,a|b,,0\n"))
    assert len(found.searches) == 3
    assert sorted((visit.doc, visit.dwell) for visit in found.visits) == [("a", 5)] * 2 + [("b", 40)] * 2


def test_a_comma_in_a_clicked_id_that_the_list_lacks_is_no_separator(read):
    assert visited(read('query,shown,doc\nx,a|b,"/maps/north,east"\n')) == {"/maps/north,east": 1}


def test_a_visit_is_the_same_one_whether_or_not_its_list_was_read(read):
    content = "time,user,query,shown,doc\n2026-03-02 09:00,ana,x,a|b,b\n"
    assert visited(read(content), read(content, column=["shown="])) == {"b": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("query,shown,doc,dwell\nx,a|b,a|b,40\n", "not one value for each of the 2 clicks"),
        ("query,shown,clicks\nx,a|b|c,2\n", "names none of the results"),
        ("query,shown,doc\nx,a b,a\n", "`shown` 'a b' is not a list"),
    ],
)
def test_a_row_for_a_search_that_cannot_be_read_for_sure_is_refused(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


def test_a_number_of_results_is_no_list_and_another_experiments_arm_is_not_ours(read):
    assert read("query,doc,hits,arm\nx,a,25,B\n") == [Visit(query="x", doc="a")]
    assert read("query,doc,results,arm\nx,,0,control\n") == [Search(query="x")]


def test_a_row_without_a_document_or_any_reading_is_a_search_that_led_nowhere(read):
    assert read("user,query,doc,dwell,saved\nana,x,,0,no\n") == [Search(user="ana", query="x")]


def test_what_was_used_ignored_and_left_out_is_noted(saved):
    notes = Notes()
    content = "User ID,query,doc,event,rank\nana,x,a,click,1\nana,x,b,impression,2\nTotal,,,,3\n"
    assert list(read_events(saved(content), ReadOptions(), notes)) == [Visit(user="ana", query="x", doc="a")]
    assert notes.columns == {"User ID": "user", "query": "query", "doc": "doc", "event": "action", "rank": None}
    assert notes.left_out == {"rows without a click": 1, "rows of totals": 1}


def workbook(**sheets):
    file = io.BytesIO()
    with Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def test_a_workbook_gives_every_sheet_of_its_log_and_keeps_the_types_of_cells(read):
    header, row = ["Time", "User", "Query", "Doc", "Dwell"], [NINE.replace(tzinfo=None), "ana", 401, 17, 1.234]
    book = workbook(
        Notes=[["Read me"]], March=[["Clicks"], [], header, row], April=[header, [*row[:3], "007"]], Empty=[]
    )
    assert read(book, "log.xlsx") == [
        Visit(time=NINE, user="ana", query="401", doc="17", dwell=1.234),
        Visit(time=NINE, user="ana", query="401", doc="007"),
    ]
    with pytest.raises(InvalidInput, match="sheet 'March', row 2: `dwell` 'long'"):
        read(workbook(March=[header, [*row[:4], "long"]]), "log.xlsx")
    assert visited(read(workbook(A=[["date", "query", "doc", "clicks"], [date(2026, 3, 2), "x", "a", 2]]))) == {"a": 2}


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    file = io.BytesIO()
    with Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "query")
        sheet.merge_range("A2:A3", "leave")
        sheet.write_column("B1", ["doc", "a", "b"])
    assert read(file.getvalue()) == [Visit(query="leave", doc="a"), Visit(query="leave", doc="b")]


def test_parquet_keeps_its_times_lists_and_numbers(read, saved):
    nanoseconds = pyarrow.array([int(NINE.timestamp()) * 10**9 + 1], pyarrow.timestamp("ns", "UTC"))
    table = parquet(time=nanoseconds, query=["x"], shown=[[7, 8]], doc=[8], dwell=[timedelta(seconds=40)])
    search, visit = read(table, "log.parquet")
    assert (search.shown, visit.time, visit.doc, visit.dwell) == (["7", "8"], NINE, "8", 40)
    table = parquet(id=[1], title=[b"Leave"], date=[date(2026, 3, 2)], price=[Decimal("1.50")])
    assert list(read_documents(saved(table, "d.parquet"), ReadOptions())) == [
        {"id": "1", "title": "Leave", "date": "2026-03-02", "price": 1.5}
    ]


def test_a_damaged_workbook_or_parquet_file_and_an_archive_are_refused(read):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("log.csv", "doc\na\n")
    for content in workbook(A=[["doc"], ["a"]])[:-200], parquet(doc=["a"])[:-20], archive.getvalue():
        with pytest.raises(InvalidInput, match="Cannot read"):
            read(content, "log")


def test_metaranks_events_give_documents_searches_and_visits(read, saved):
    def fields(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    context = {"timestamp": str(int(NINE.timestamp()) * 1000), "user": "ana", "session": "s"}
    items = [{"id": "b", "relevancy": 1.0}, {"id": "a", "fields": fields(relevancy=2)}]
    lines = [
        {"event": "item", "id": "1", "item": "a", "fields": fields(title="Leave", tags=["hr"])},
        {"event": "item", "id": "2", "item": "a", "fields": fields(body="Time off")},
        {"event": "user", "id": "3", "user": "ana", "fields": fields(age=33)},
        {"event": "ranking", "id": "r", "fields": fields(query="leave"), "items": items, **context},
        *(
            {"event": "interaction", "id": type, "ranking": "r", "type": type, "item": item, **context}
            for type, item in [("click", "a"), ("bookmark", "a"), ("impression", "b")]
        ),
    ]
    content = "\n".join(map(json.dumps, lines))
    found = history(read(content, "events.jsonl"))
    lists = {"hits": ["a", "b"], "scores": [2, 1], "shown": ["b", "a"]}
    assert found.searches == [Search(id="r", time=NINE, user="ana", client="s", query="leave", **lists)]
    assert [(visit.search, visit.query, visit.doc, visit.bookmarked) for visit in found.visits] == [
        ("r", "leave", "a", True)
    ]
    assert list(read_documents(saved(content, "events.jsonl"), ReadOptions())) == [
        {"id": "a", "title": "Leave", "tags": ["hr"], "body": "Time off"}
    ]
