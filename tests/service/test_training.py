import os

import cloudpickle
import msgspec
import pytest
from distributed import LocalCluster

from reranker.core.errors import Unavailable
from reranker.core.events import Event
from reranker.service.feedback.importing import import_events
from reranker.service.models.training import jobs_of, learnable
from reranker.training import holdout, parts, tables
from reranker.training.jobs import Jobs
from tests.worker import IDS, crowd, reading

EVENTS = [
    *crowd("d5", people=60, task="onboarding"),
    *crowd("d2", people=30, minutes=100, query="holiday form", rating=9),
    *reading("ana", "d7", 200, dwell=3),
]


def records(worker):
    """The generation's chunks, less its manifest."""
    return list(worker.stores.journal.load_generation(worker.train().id))[1:]


def test_live_and_imported_events_give_the_same_model(start, each_cache, tmp_path):
    live, imported = start(**each_cache), start(data_dir=tmp_path / "other")
    for event in reversed(EVENTS):
        live.report(event)
    import_events(imported.stores, msgspec.convert(EVENTS, list[Event]))
    assert records(live) == records(imported)


def test_two_jobs_and_a_dask_cluster_give_the_model_of_one_job(start, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 50)
    monkeypatch.setattr(tables, "TASK_ROWS", 60)
    monkeypatch.setattr(holdout, "FOLDS", 1)
    here = start(train_jobs=1)
    here.stores.engine.index({"id": id, "title": f"parental leave {id}", "type": "ab"[id < "d5"]} for id in IDS)
    here.report(*EVENTS)
    model = records(here)
    assert records(start(train_jobs=2)) == model
    with LocalCluster(n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as dask:
        assert records(start(dask_scheduler=dask.scheduler_address)) == model
        assert dask.scheduler.n_tasks > 0


def test_a_job_that_dies_ends_the_training_with_a_message(start):
    with pytest.raises(Unavailable, match="lack of memory"), jobs_of(start(train_jobs=2).stores) as jobs:
        jobs.start(os._exit, 1)()


def test_workers_get_the_policy_and_none_of_the_keys(start):
    worker = start(cluster_auth="name:hunter2", unstored_signals=("dwell",))
    worker.report(*reading("ana", "d7"), *reading("bo", "d2"))
    worker.call("PUT", "/_rerank/users/bo/consent", {"opted_out": True})
    [task] = map(cloudpickle.dumps, learnable(worker.stores, worker.stores.shared.policy(), Jobs()))
    assert b"hunter2" not in task
    assert [(visit.user, visit.dwell) for visit in cloudpickle.loads(task)().visits] == [("ana", None)]


def test_a_generation_is_withdrawn_when_nothing_is_left_to_learn_from(start):
    worker = start()
    worker.report(*crowd("d5"))
    worker.train()
    assert start(retention_days=1).train() is None
    assert worker.order() == IDS


def test_one_persons_many_visits_weigh_as_a_few_once_trained(worker):
    worker.report(*crowd("d3"), *(event for n in range(3) for event in reading("ana", "d8", n / 100)))
    worker.train()
    few = worker.scores(user="bo")
    worker.report(*(event for n in range(3, 400) for event in reading("ana", "d8", n / 100)))
    worker.train()
    assert worker.scores(user="bo") == pytest.approx(few, abs=1e-3)


def test_interleaving_is_logged_and_stable_for_a_person(start):
    worker = start(interleave=1.0)
    worker.report(*crowd("d9"))
    worker.train()
    orders = {user: worker.order(user=user) for user in map(str, range(12))}
    assert {tuple(order[:2]) for order in orders.values()} == {("d0", "d9"), ("d9", "d0")}
    assert all(worker.order(user=user) == order for user, order in orders.items())
    worker.service.recorder.flush()
    search = worker.stores.journal.of_user("0")[0]
    assert dict(zip(search.shown, search.teams, strict=True))["d9"] == "reranker"


def test_exploration_lifts_one_hit_and_leaves_the_top_alone(start):
    worker, ids = start(exploration=1.0), [f"d{number}" for number in range(30)]
    worker.report(*crowd("d2"))
    worker.train()
    usual = worker.order(ids=ids, log=False)
    for user in map(str, range(10)):
        order = worker.order(ids=ids, user=user)
        (lifted,) = set(order[:10]) - set(usual[:10])
        assert order.index(lifted) >= 5
        assert [id for id in order if id != lifted] == [id for id in usual if id != lifted]
