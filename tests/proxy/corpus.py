"""An index for the proxy's tests, and a front end that searches it both directly and through a worker."""

import json
import re

from msgspec.structs import replace

from reranker.core.history import History
from tests.worker import crowd, reading

WINDOW = 10
MATCHING = [f"d{number}" for number in range(30)]  # Of "leave", in the engine's order.
LEAVE = {"match": {"body": "leave"}}
HIGHLIGHT = {"fields": {"body": {}}}
MAPPINGS = {
    "properties": {
        "type": {"type": "keyword"},
        "sku": {"type": "keyword", "store": True},
        "notes": {"type": "nested"},
    }
}


VECTORS = {
    "elasticsearch": {
        "type": "dense_vector",
        "dims": 2,
        "index": True,
        "similarity": "l2_norm",
        "index_options": {"type": "hnsw", "m": 16, "ef_construction": 100},  # Quantised, the nearest would tie.
    },
    "opensearch": {"type": "knn_vector", "dimension": 2, "method": {"name": "hnsw", "engine": "lucene"}},
}


def create(connection, index, shards=1, distribution=None):
    """Each document is a little longer than the last, so scores are close and distinct. The last ten tie."""
    settings, properties = {"number_of_shards": shards}, dict(MAPPINGS["properties"])
    if has_vectors := distribution and "knn" in distribution.features:
        properties["vector"] = VECTORS[distribution.product]
        settings |= {"knn": True} if distribution.product == "opensearch" else {}
    connection.call("PUT", f"/{index}", {"settings": settings, "mappings": {"properties": properties}})
    lines = []
    for number in range(40):
        source = {
            "title": ["Parental leave", "Holiday form", "Pay policy"][number % 3],
            "body": "leave leave leave " + "word " * number if number < 30 else "pay policy",
            "type": ["form", "guide", "news", "policy"][number % 4],
            "sku": f"s{number}",
            "pages": number * 7 % 11,
            "notes": [{"text": "leave note"}] * (number % 2),
        } | ({"vector": [1, number / 100]} if has_vectors else {})
        lines += [json.dumps({"index": {"_id": f"d{number}"}}), json.dumps(source)]
    reply = connection.send("POST", f"/{index}/_bulk?refresh=true", "\n".join([*lines, ""]).encode())
    assert not reply.json()["errors"]


def nearest(distribution, k):
    """A search for the first documents by their vectors, as each product spells it."""
    if distribution.product == "opensearch":
        return {"query": {"knn": {"vector": {"vector": [1, 0], "k": k}}}}
    return {"knn": {"field": "vector", "query_vector": [1, 0], "k": k, "num_candidates": 50}}


def ndjson(*lines):
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def ids(*replies):
    return [hit["_id"] for reply in replies for hit in reply["hits"]["hits"]]


class FrontEnd:
    def __init__(self, worker, connection):
        self.worker, self.index, self._connection = worker, worker.settings.index, connection
        self.sent = []  # What the worker has sent the cluster, look-ups aside: (method, target, body, headers).
        nodes = worker.stores.engine.connection._failover
        request = nodes.request

        def recorded(method, target, body, headers, *rest, **options):
            if not re.match(r"/_alias/|/_resolve/|/[^/]+/_(mapping|settings)\?filter_path", target):
                self.sent.append((method, target, body, headers))
            return request(method, target, body, headers, *rest, **options)

        nodes.request = recorded

    def proxied(self, path, body=None, method="POST", user="ana", headers=None):
        headers = {"Content-Type": "application/json", "X-Reranker-User": user, **(headers or {})}
        return self.worker.client.open(path, method=method, data=_bytes(body), headers=headers)

    def direct(self, path, body=None, method="POST"):
        return self._connection.send(method, path, _bytes(body))

    def search(self, start=0, size=4, *, index=None, user="ana", headers=None, **body):
        body = {"query": LEAVE, "from": start, "size": size} | body
        response = self.proxied(f"/{index or self.index}/_search", body, user=user, headers=headers)
        assert response.status_code == 200, response.text
        return response.json

    def bodies(self):
        """Those sent since this was last asked."""
        sent, self.sent[:] = list(self.sent), []
        return [json.loads(body) for _, _, body, _ in sent]

    def read(self, doc, user="ana", minutes=0, query="leave"):
        self.worker.report(*reading(user, doc, minutes, query, hits=MATCHING[:WINDOW]))

    def learn(self, doc, query="leave"):
        self.worker.report(*crowd(doc, query=query, hits=MATCHING[:WINDOW]))
        self.worker.train()

    def switch(self, **state):
        self.worker.stores.shared.update(lambda old: replace(old, **state))
        self.worker.stores.shared.sync_cache()

    def history(self):
        self.worker.service.recorder.flush()
        return History.of(self.worker.stores.journal.events())

    def logged(self):
        return [search for search in self.history().searches if search.id.startswith("rr")]


def _bytes(body):
    return body if isinstance(body, bytes | None) else json.dumps(body).encode()
