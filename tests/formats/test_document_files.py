import json

import pytest

from reranker.core.errors import InvalidInput
from reranker.formats import ReadOptions, read_documents

DOCUMENT = {"id": "7", "title": "1984", "body": "One,\ntwo", "date": "2026-03-14", "pages": 12.5, "code": "007"}


@pytest.fixture
def read(saved):
    kinds = {"date": "date", "pages": "number"}
    return lambda content, name="documents.csv", **flags: list(
        read_documents(saved(content, name), ReadOptions.from_flags(**flags), kinds)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.jsonl", json.dumps(DOCUMENT)),
        ("d.jsonl", json.dumps({"_id": "other", "_source": DOCUMENT})),
        ("d.ndjson", '{"index":{"_index":"wiki","_id":7}}\n' + json.dumps(DOCUMENT).replace('"id": "7", ', "")),
        ("d.ndjson", '{"create":{}}\n' + json.dumps(DOCUMENT)),
        ("d.jsonl", json.dumps(DOCUMENT | {"date": 46095})),
        ("d.json.gz", json.dumps([DOCUMENT | {"id": 7, "title": 1984, "body": ["One,", "two"], "owner": None}])),
        ("d.csv", 'id,title,body,date,pages,code\n7,1984,"One,\ntwo",2026-03-14,12.5,007\n'),
        ("d.csv", 'Library\n\nDoc ID;Title;Text;Date;Pages;Code;Owner\n7;1984;"One,\ntwo";14.03.2026;12,5;007;\n'),
    ],
)
def test_every_format_gives_the_same_document(read, name, content):
    assert read(content, name) == [DOCUMENT]


def test_only_the_id_is_needed_and_odd_metadata_is_kept(read):
    assert read("id,date\na,\nb,Spring 2019\n") == [{"id": "a"}, {"id": "b", "date": "Spring 2019"}]


def test_a_description_is_fine_where_other_documents_or_the_settings_have_a_body(read, saved):
    line = '{"id":"a","description":"Short."}\n'
    assert len(read(line + '{"id":"b","body":"Text"}', "d.jsonl")) == 2
    assert read(line, "d.jsonl", column=["body=description"]) == [{"id": "a", "body": "Short."}]
    assert list(read_documents(saved(line, "d.jsonl"), ReadOptions(), body_field="description")) == [json.loads(line)]


def test_any_column_can_be_mapped_and_a_body_can_be_long(read):
    content = f"id,url,notes,written by\n1,/a,{'x' * 200_000},ana\n"
    column = ["id=url", "body=notes", "author=Written By"]
    assert read(content, column=column) == [{"id": "/a", "body": "x" * 200_000, "author": "ana"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "url,title\na,b\n", "--column id=THEIRS"),
        ("d.csv", "id,title\n,b\n", "line 2: no value for `id`"),
        ("d.csv", "id,titel\na,b\n", "looks like `title`"),
        ("d.csv", f"id,notes\na,{'word ' * 100}\n", "--column body=THEIRS"),
        ("d.jsonl", '{"id":"a","title":"b","description":"Short."}', "no `body` among.*--column body=THEIRS"),
        ("d.jsonl", json.dumps({"id": "a", "page": {"parts": ["word " * 100]}}), "--column body=THEIRS"),
        ("d.ndjson", '{"delete":{"_id":"a"}}', "not `delete`"),
        ("d.csv", "id,date\na,02/03/2026\n", "--dates"),
        ("d.csv", "id,pages\na,2\nTotal,2\n", "line 3: .*totals"),
        ("d.csv", "id,title\na,b\nEnd of report\n", "line 3: 2 columns, but 1"),
        ("d.jsonl", '{"id":"a"}\n{"id":1.5}\n{"id":""}', "line 2: `id` 1.5.*\n.*line 3"),
        ("d.jsonl", '{"id":"a","body":{"en":"x"}}', "`body` .* is not text"),
        ("d.jsonl", '{"id":"a","pages":Infinity}', "`pages`"),
        ("d.jsonl", '{"id":"a","tags":["\\ud800"]}', "surrogate"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content, name)
