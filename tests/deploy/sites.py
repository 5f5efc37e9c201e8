"""A small site, and what the deployment tests do with one."""

import json
from contextlib import contextmanager
from subprocess import PIPE, STDOUT
from uuid import uuid4

from tests.worker import IDS

DOCUMENTS = [
    {"id": id, "title": f"Parental leave {id}", "body": "Forms and rules.", "author": "hr", "type": "page"}
    | {"date": "2026-01-05"}
    for id in IDS
]


@contextmanager
def own_names(connection, cluster_url):
    """Settings that keep an installation apart from others in the cluster. What it made is deleted afterwards."""
    name = f"test-{uuid4().hex[:12]}"
    try:
        yield {"cluster_url": cluster_url, "index": name, "template": name, "journal_index": f".{name}"}
    finally:
        indices = connection.call("GET", f"/{name}*,.{name}*/_settings", params={"expand_wildcards": "all"})
        for path in *indices, f"_scripts/{name}", f"_index_template/reranker-{name}":
            connection.send("DELETE", f"/{path}")


def saved(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def rerank(host, query="parental leave", headers=None, **members):
    hits = [{"_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
    return host.call("POST", "/_rerank", {"query": query, "hits": hits} | members, headers)


def first(host, query="parental leave", **members):
    return rerank(host, query, log=False, **members)["hits"][0]["_id"]


def visit(host, user, doc, query="parental leave", headers=None):
    """A search, and a minute's reading."""
    search = rerank(host, query, headers, user=user)["search_id"]
    host.call("POST", "/_rerank/events", {"type": "visit", "search": search, "doc": doc, "dwell": 60}, headers)


def refusal(installation, *arguments):
    """All that a command that must fail prints."""
    with installation.start(*arguments, stdout=PIPE, stderr=STDOUT) as process:
        try:
            output, _ = process.communicate(timeout=180)
        finally:
            process.terminate()
    assert process.returncode == 1, output
    assert "Traceback" not in output
    return output
