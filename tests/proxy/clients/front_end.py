"""A front end on a Python client: `front_end.py PACKAGE URL INDEX SCRATCH_INDEX`. It prints what it found."""

import importlib
import json
import os
import sys

package, url, index, scratch = sys.argv[1:]
module = importlib.import_module(package)
connect = module.OpenSearch if package == "opensearchpy" else module.Elasticsearch
client = connect(url, headers={"X-Reranker-Key": "secret", "X-Reranker-User": "ana"}, http_compress=True)
search = {"query": {"match": {"body": "leave"}}, "size": 2}

client.index(index=scratch, id="a/b é", body={"n": 1})
try:
    client.search(index=f"{scratch}-absent", body=search)
except module.NotFoundError as error:
    missing = error.status_code
replies = [
    client.search(index=index, body=search),
    client.search(index=index, q="body:leave", size=2),
    client.msearch(index=index, body=[{}, search])["responses"][0],
]
if os.environ["WITH_TEMPLATES"]:
    replies += [
        client.search_template(index=index, body={"source": json.dumps(search)}),
        client.msearch_template(index=index, body=[{}, {"source": json.dumps(search)}])["responses"][0],
    ]
found = {
    "version": module.__versionstr__,
    "searches": [[hit["_id"] for hit in reply["hits"]["hits"]] for reply in replies],
    "id": client.get(index=scratch, id="a/b é")["_id"],
    "exists": [bool(client.indices.exists(index=name)) for name in (index, f"{scratch}-absent")],
    "missing": missing,
}
print(json.dumps(found))
