import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.core.errors import InvalidInput
from reranker.core.events import Search, Visit
from reranker.formats import ReadOptions, read_events

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC)
LOG = "time,user,query,doc,dwell,saved\n2026-03-02T09:00:00Z,zoë,leave,17,48.5,true\n"
VISIT = Visit(time=NINE, user="zoë", query="leave", doc="17", dwell=48.5, saved=True)
RECORD = {"time": "2026-03-02T09:00:00Z", "user": "zoë", "query": "leave", "doc": 17, "dwell": 48.5, "saved": "yes"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", LOG),
        ("log.csv.gz", LOG),
        ("log.csv", LOG.encode("utf-8-sig")),
        ("log.txt", LOG.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
        ("log.csv", LOG.replace("\n", "\r")),
        ("log.csv", "sep=;\n" + LOG.replace(",", ";").replace("48.5", "48,5")),
        ("log.csv", "[Clicks], March\nUser,admin\n\n" + LOG + ",,,,,\n  \n"),
        ("log.csv", LOG.replace(",", ", ").replace("time, user", "TimeStamp , User ID").replace("true", "Yes")),
        ("log.csv", LOG.replace("time", "date,time").replace("T09", ",09")),
        ("log.csv", LOG + LOG.splitlines()[0]),
        ("log.csv", LOG.replace("saved", "saved,rating,task,browser").replace("true", "1,n/a,NULL,Firefox")),
        ("log.jsonl", json.dumps(RECORD | {"rating": float("nan"), "task": "", "id": None})),
        ("log.jsonl", json.dumps(RECORD | {"type": "Visit", "browser": "Firefox"}) + "\n\n"),
        ("log.json", json.dumps([RECORD], indent=2)),
        ("log.json", json.dumps(RECORD, indent=2).encode("utf-16")),
        ("log", json.dumps({"hits": {"hits": [{"_id": "x", "_source": RECORD}]}})),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name, content):
    assert read(content, name) == [VISIT]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("2026-03-02 09:00", {}),
        ("2026/03/02 9:00", {"dates": "day-first"}),
        ("2026-03-02T14:30:00+0530", {}),
        ("2 March 2026 9:00 am", {}),
        ("Mar 2, 2026 @ 09:00:00.000", {}),
        ("Mon Mar 02 2026 10:00:00 GMT+0100 (Central European Time)", {}),
        ("1772442000", {}),
        ("1772442000000", {}),
        ("1772442000000000000", {}),
        ("20260302090000", {}),
        ("46083.375", {}),
        ("02.03.2026 09:00", {"dates": "day-first"}),
        ("3/2/26 9:00 AM", {"dates": "month-first"}),
        ("2026-03-02 10:00", {"timezone": "Europe/Paris"}),
        ("2026-03-02T09:00:00Z", {"timezone": "Europe/Paris"}),
    ],
)
def test_spellings_of_one_time_agree(read, text, flags):
    assert read(f'time,doc\n"{text}",d\n', **flags) == [Visit(time=NINE, doc="d")]
    line = json.dumps({"type": "visit", "time": text, "doc": "d"})
    assert read(line, "log.jsonl", **flags) == [Visit(time=NINE, doc="d")]


def test_later_rows_settle_what_earlier_ones_leave_open(read):
    first, _ = read("time;doc;dwell\n02/03/2026 09:00;a;1.234\n14/03/2026 09:00;b;2,5\n")
    assert (first.time, first.dwell) == (NINE, 1234)


@pytest.mark.parametrize(("decimal", "dwell"), [("point", 1234), ("comma", 1.234)])
def test_the_decimal_flag_settles_a_number(read, decimal, dwell):
    assert read("doc;dwell\na;1,234\n", decimal=decimal)[0].dwell == dwell


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,doc\n02/03/2026,a\n", r"log.csv, line 2: `time` '02/03/2026' .* --dates day-first"),
        ("time,doc\n02/03/2026,a\n14/03/2026,b\n03/14/2026,c\n", "line 2: .*--dates"),
        ("time,doc\n26-03-02,a\n", "--dates"),
        ("time,doc\n09:00,a\n", "lacks a day"),
        ("time,doc\n2026-03-02 09:00 CST,a\n", "--timezone"),
        ("doc;dwell\na;1.234\n", r"line 2: `dwell` '1.234' .* --decimal point"),
        ("doc,dwell\na,48,5\n", "line 2: 2 columns, but 3"),
        ("doc,rating\na,11\n", "line 2: `rating` 11.0"),
        ("doc,user\na,b\nc,zoë\n".encode("cp1252"), "line 3: .*--encoding"),
        ('doc,query\na,"open\nb,c\n', "line 2: bad quoting"),
        ("doc,Doc\na,b\n", "two columns"),
        ("doc,dwel\na,3\n", "--column 'dwell=dwel'"),
        ("doc,dwell_ms\na,3000\n", "looks like `dwell`"),
        ("time,employee,query,doc\n2026-03-02,ana,x,a\n", "no `user` among .*'employee'.*--column user=THEIRS"),
        ("Logged at,user,query,doc\n2026-03-02,ana,x,a\n", "no `time` among 'Logged at'"),
        ("time,user,query,url\n2026-03-02,ana,x,a\n", "--column doc=THEIRS"),
        ("type,doc\npdf,a\n", "--column type="),
        ("type,query,doc\nsearch,x,a\n", "a search cannot have a `doc`"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


def test_flags_map_columns_and_name_the_separator_and_encoding(read):
    content = LOG.replace("user", "Employee").replace("saved", "saved,type").replace("true", "true,pdf")
    flags = {"column": ["user=employee", "type="], "separator": "~", "encoding": "cp1252"}
    assert read(content.replace(",", "~").encode("cp1252"), **flags) == [VISIT]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"column": ["rating=stars"]}, "no column 'stars'"),
        ({"column": ["stars=rating"]}, "no field `stars`"),
        ({"column": ["user"]}, "OURS=THEIRS"),
        ({"separator": "::"}, "--separator"),
        ({"encoding": "hex"}, "--encoding"),
        ({"timezone": "Mars/Olympus"}, "--timezone"),
        ({"decimal": "comma"}, "--decimal"),
    ],
)
def test_a_wrong_flag_is_refused(read, flags, message):
    with pytest.raises(InvalidInput, match=message):
        read(LOG, **flags)


def test_rows_without_a_click_are_not_visits(read):
    assert read("query,doc,clicked\nx,a,1\nx,b,0\ny,,\n") == [Visit(query="x", doc="a"), Search(query="y")]


def test_one_table_holds_searches_and_their_visits(read):
    assert read("type,search_id,query,hits,doc\nsearch,s,x,a|b,\nclick,s,,,b\n") == [
        Search(id="s", query="x", hits=["a", "b"]),
        Visit(search="s", doc="b"),
    ]


def test_bad_rows_are_reported_together_by_the_line_they_start_on(read):
    with pytest.raises(InvalidInput) as refusal:
        read('doc,query,dwell\na,"two\nlines",1\n' + "b,x,long\n" * 30)
    *problems, last = str(refusal.value).splitlines()
    assert [problem.split(", line ")[1].split(":")[0] for problem in problems] == [str(n) for n in range(4, 24)]
    assert last == "Stopped after 20 problems."


def test_a_long_array_keeps_its_items_and_line_numbers(read):
    items = [json.dumps({"doc": str(n)}) for n in range(10_000)]
    assert [visit.doc for visit in read("[" + ",\n".join(items) + "]", "log.json")] == [*map(str, range(10_000))]
    with pytest.raises(InvalidInput, match="line 10001, index 10000: 7 is not a JSON object"):
        read("[" + ",\n".join([*items, "7"]) + "]", "log.json")
    with pytest.raises(InvalidInput, match="not closed"):
        read("[" + ",\n".join(items), "log.json")


def test_a_missing_or_cut_off_file_is_refused(saved):
    path = saved(LOG, "cut.csv.gz")
    path.write_bytes(path.read_bytes()[:-12])
    for unreadable in path, path.with_name("absent.csv"), path.parent:
        with pytest.raises(InvalidInput, match="Cannot read"):
            list(read_events(unreadable, ReadOptions()))


@given(st.datetimes(datetime(1971, 1, 1), datetime(2999, 1, 1)), st.sampled_from(["%I:%M:%S.%f %p", "%H:%M:%S.%f"]))
def test_a_spelled_time_keeps_its_minutes_seconds_and_offset(saved, time, clock):
    path = saved(f"time,doc\n{time:%d %b %Y} {time:{clock}} -03:30,d\n")
    [visit] = read_events(path, ReadOptions())
    assert visit.time == time.replace(tzinfo=timezone(-timedelta(hours=3.5)))
