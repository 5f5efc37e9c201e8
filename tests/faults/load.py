"""People who keep searching and reading on a local server, and a record of what they were told."""

import threading
import time
from typing import NamedTuple
from uuid import uuid4

from urllib3.exceptions import HTTPError

from perf.servers import wait_until
from reranker.core.events import Visit, decode_event, encode_event
from reranker.service.feedback.importing import import_events
from reranker.service.models.training import retrain
from tests.worker import IDS, crowd

PEOPLE = 4
MOST_ROUNDS, MOST_SECONDS = 20_000, 240
ASK = {"query": "parental leave", "task": "onboarding", "hits": [{"_id": id} for id in IDS]}


class Answer(NamedTuple):
    status: int | None  # None if the connection failed.
    outcome: str | None = None
    order: list[str] | None = None
    retry_after: str | None = None
    seconds: float = 0.0


class Load:
    """A context manager. Each person searches and reports a visit, over and over."""

    def __init__(self, served):
        self.searches, self.reports = [], []
        self.acknowledged = {}  # Visit id to user.
        self._served, self._stopped = served, threading.Event()
        self._threads = [threading.Thread(target=self._act, args=[f"u-{uuid4().hex}"]) for _ in range(PEOPLE)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def next_searches(self, number=40):
        return _next(self.searches, number)

    def next_reports(self, number=20):
        return _next(self.reports, number)

    def wait_for(self, outcome):
        """Until a run of searches all end this way."""
        wait_until(lambda: {search.outcome for search in self.next_searches()} == {outcome}, seconds=120)

    def wait_until_stored(self):
        wait_until(lambda: {report.status for report in self.next_reports()} == {200})

    def assert_no_search_failed(self):
        assert {search.status for search in self.searches} == {200}
        assert all(search.order == IDS for search in self.searches if search.outcome != "reranked")

    def assert_nothing_lost(self, stores):
        """Every acknowledged visit is in the journal exactly once, with its user, query and task."""
        visits = [visit for visit in stores.journal.events(kind=Visit) if visit.id in self.acknowledged]
        expected = [(id, user, ASK["query"], ASK["task"]) for id, user in self.acknowledged.items()]
        assert sorted((visit.id, visit.user, visit.query, visit.task) for visit in visits) == sorted(expected) != []

    def _act(self, user):
        deadline = time.monotonic() + MOST_SECONDS
        for number in range(MOST_ROUNDS):
            if self._stopped.wait(0.01) or time.monotonic() > deadline:
                return
            if reply := self._post("/_rerank", ASK | {"user": user}, self.searches):
                visit = {"type": "visit", "id": f"{user}-{number}", "search": reply["search_id"], "doc": "d4"}
                if self._post("/_rerank/events", visit | {"dwell": 60}, self.reports):
                    self.acknowledged[visit["id"]] = user

    def _post(self, path, body, answers):
        began = time.monotonic()
        try:
            response = self._served.request("POST", path, body)
        except HTTPError:
            answers.append(Answer(None))
            return None
        reply, seconds = response.json(), time.monotonic() - began
        order = [hit["_id"] for hit in reply.get("hits", ())]
        outcome = "reranked" if reply.get("reranked") else reply.get("reason")
        answers.append(Answer(response.status, outcome, order, response.headers.get("Retry-After"), seconds))
        return reply if response.status == 200 else None


def train_on_a_crowd(stores):
    import_events(stores, (decode_event(encode_event(event)) for event in crowd("d2")))
    return retrain(stores).id


def _next(answers, number):
    """Answers to requests that are sent from now on."""
    first = len(answers) + PEOPLE
    wait_until(lambda: len(answers) >= first + number, seconds=120)
    return answers[first : first + number]
