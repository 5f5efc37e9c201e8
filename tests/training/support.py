"""Training and ranking with no stores."""

import time

import msgspec

from reranker.core.events import Event, seal
from reranker.core.history import History
from reranker.core.settings import Settings
from reranker.ranking.experts import EVERYONE
from reranker.ranking.order import rank
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.training.dataset import Dataset
from reranker.training.jobs import Jobs
from reranker.training.log import Log
from reranker.training.training import train
from tests.worker import IDS


def history_of(events):
    return History.of(seal(msgspec.convert(event, Event), None)[1] for event in events)


def log_of(histories, collection="documents", now=None):
    return Log.of([lambda each=each: each for each in histories], collection, now or time.time(), Jobs())


def dataset_of(events, documents=(), **settings):
    keyed = [(f"documents/{document['id']}", document) for document in documents]
    return Dataset.of(log_of([history_of(events)]), lambda _: keyed, Settings(**settings), Jobs())


class Learned:
    def __init__(self, events, documents=(), **settings):
        self.trained, self.report = train(dataset_of(events, documents, **settings), Settings(**settings))
        self.ranker = Ranker(self.trained.model)

    def features(self, query="parental leave", ids=IDS, scores=None, **context):
        request = RankRequest(
            query, [f"documents/{id}" for id in ids], scores or [8 - place / 10 for place in range(len(ids))], **context
        )
        return Features(self.ranker, request, self.trained.read)

    def scores(self, query="parental leave", ids=IDS, method="auto", **context):
        return dict(zip(ids, rank(self.features(query, ids, **context), method).scores.tolist(), strict=True))

    def order(self, query="parental leave", ids=IDS, method="auto", **context):
        return [ids[hit] for hit in rank(self.features(query, ids, **context), method).order]

    def experts(self, naming=EVERYONE, user=None, **context):
        experts = self.ranker.expert_finder(naming).experts(self.features(**context).voters, user, 9)
        return [expert.user for expert in experts]
