"""A worker inside the test's process, called over WSGI, and small histories to feed it."""

from datetime import UTC, datetime, timedelta

from reranker.service.models.training import retrain
from reranker.web.app import create_app

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
IDS = [f"d{number}" for number in range(10)]


class Worker:
    def __init__(self, settings):
        self.settings = settings
        self.app = create_app(settings)
        self.service = self.app.extensions["reranker"]
        self.stores = self.service.stores
        self.client = self.app.test_client()

    def call(self, method, path, body=None, **options):
        """The JSON of a request that must succeed."""
        response = self.client.open(path, method=method, json=body, **options)
        assert response.status_code == 200, response.text
        return response.json

    def rerank(self, query="parental leave", ids=IDS, **members):
        """The hits are closely scored."""
        hits = [{"_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(ids)]
        return self.call("POST", "/_rerank", {"query": query, "hits": hits} | members)

    def order(self, *arguments, **members):
        return [hit["_id"] for hit in self.rerank(*arguments, **members)["hits"]]

    def scores(self, *arguments, **members):
        return {hit["_id"]: hit["_rerank_score"] for hit in self.rerank(*arguments, log=False, **members)["hits"]}

    def report(self, *events):
        return self.call("POST", "/_rerank/events", events)

    def files_with(self, word):
        files = (file for file in self.settings.data_dir.rglob("*") if file.is_file() and "-shm" not in file.name)
        return [file.name for file in files if word.encode() in file.read_bytes()]

    def train(self):
        self.service.recorder.flush()
        return retrain(self.stores)


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat()


def reading(user, doc, minutes=0, query="parental leave", task=None, hits=IDS, **signals):
    """A search, and a visit from it: a minute long unless other signals are given."""
    id = f"{user} {doc} {minutes} {query}"
    search = {"type": "search", "id": id, "time": at(minutes), "user": user, "task": task, "query": query}
    visit = {"type": "visit", "id": id, "time": at(minutes + 0.1), "search": id, "doc": doc}
    return [search | {"hits": hits, "shown": hits}, visit | (signals or {"dwell": 60})]


def crowd(doc, people=6, minutes=0, **details):
    """Several people who each read a document."""
    return [event for person in range(people) for event in reading(f"p{person}", doc, minutes + person, **details)]
