"""A back end written from the manual of release 0.1. It must go on running as it is: `python THIS URL`."""

import json
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

HITS = [{"_id": f"d{n}", "_score": 8 - n / 10, "_source": {"title": "Parental leave"}} for n in range(8)]


def call(method, path, body=None, key="api", **headers):
    sent = {"Content-Type": "application/json", "X-Reranker-Key": key} if key else {}
    sent |= {f"X-Reranker-{name}": value for name, value in headers.items()}
    with urlopen(
        Request(f"{sys.argv[1]}/_rerank{path}", body and json.dumps(body).encode(), sent, method=method)
    ) as reply:
        return json.load(reply) if "json" in reply.headers["Content-Type"] else reply.read().decode()


def command(*arguments):
    return json.loads(subprocess.check_output([sys.executable, "-m", "reranker", *arguments, "--json"]))


def rerank(user, **members):
    return call("POST", "", {"query": "parental leave", "user": user, "task": "onboarding", "hits": HITS} | members)


assert call("GET", "/health", key=None) == call("GET", "/ready", key=None) == {"status": "ok"}
with open("documents.jsonl", "w") as file:  # noqa: PTH123
    file.writelines(json.dumps({"id": hit["_id"], "title": "Parental leave", "body": "x"}) + "\n" for hit in HITS)
assert command("index", "documents.jsonl") == {"indexed": 8}

for user in "ana", "bo", "cy", "di", 7:
    visit = {"type": "visit", "id": "v1", "search": rerank(user)["search_id"], "doc": "d4", "dwell": 48.5}
    assert call("POST", "/events", visit) == {"accepted": 1, "new": 1}
reply = rerank("ana", explain=True)
first = reply["hits"][0]
assert (reply["reranked"], reply["task"], first["_id"], first["_score"]) == (True, "onboarding", "d4", 8)
assert first["_source"] == HITS[4]["_source"]
assert first["_rerank_explanation"].keys() >= {"engine_rank", "signals", "rules"}

with open("clicks.csv", "w") as file:  # noqa: PTH123
    file.write("time,user,query,doc,dwell\n2026-03-02T09:00:00Z,ed,parental leave,d4,60\n")
assert command("import", "clicks.csv").items() >= {"read": 1, "new": 1}.items()
assert command("train")["id"] == command("models")["serving"]
assert rerank("newcomer", log=False)["hits"][0]["_id"] == "d4"

token = call("POST", "/tokens", {"user": "ana"})["token"]
page = call("POST", "/search", {"query": "parental leave", "from": 0, "size": 3}, key=None, Token=token)
assert (page["total"], len(page["hits"]), page["hits"][0]["_id"]) == (8, 3, "d4")
assert call("GET", "/experts?q=leave&size=3").keys() >= {"experts", "tasks"}
assert call("GET", "/related?doc=d1")["hits"][0]["_engines"]

assert call("PUT", "/users/ana/consent", {"volunteer": True}) == {"opted_out": False, "volunteer": True}
assert call("PUT", "/users/ana/profiles/hiring", {"description": "contracts", "default": True})["name"] == "hiring"
assert call("GET", "/users/ana", key="admin")["visits"][0]["query"] == "parental leave"
assert "reranker_requests_total" in call("GET", "/metrics", key="admin")
try:
    call("GET", "/users/ana")
except HTTPError as refusal:
    print(json.load(refusal)["status"])
