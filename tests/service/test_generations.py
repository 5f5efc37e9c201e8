"""Publishing generations, and what workers do when one cannot be used."""

import pytest
from msgspec.structs import replace

from perf.servers import wait_until
from reranker.core.errors import Conflict, Unavailable, Unusable
from reranker.service.models import generations, training
from tests.worker import IDS, crowd, reading


@pytest.fixture
def two_generations(worker):
    """The first puts d2 on top, and the second d6."""
    worker.report(*crowd("d2"))
    first = worker.train().id
    worker.report(*crowd("d6", people=20, minutes=60))
    return first, worker.train().id


def damage(worker, id):
    file = worker.settings.data_dir / "generations" / f"{id}.generation"
    file.write_bytes(file.read_bytes()[:-40])
    worker.stores.cache.unload(id)


def test_workers_pick_up_a_new_generation_and_a_rollback(worker, start, each_cache):
    other = start(**each_cache)
    assert other.order() == IDS
    worker.report(*crowd("d2"))
    worker.train()
    assert other.order()[0] == "d2"
    worker.report(*crowd("d6", people=20, minutes=60))
    worker.train()
    assert other.order()[0] == "d6"
    generations.roll_back(worker.stores)
    assert other.order()[0] == "d2"


def test_the_mode_reaches_every_worker(worker, start, each_cache):
    workers = [worker, start(**each_cache)]
    worker.report(*crowd("d2"))
    worker.train()
    for mode, reason in ("off", "mode_off"), ("shadow", "mode_shadow"), ("on", None):
        worker.stores.shared.broadcast(lambda state, mode=mode: replace(state, mode=mode))
        assert [each.rerank().get("reason") for each in workers] == [reason, reason]


def test_only_so_many_generations_are_kept(start):
    worker = start(generations_kept=2)
    worker.report(*crowd("d2"))
    ids = [worker.train().id for _ in range(3)]
    assert (worker.stores.journal.generations(), worker.stores.cache.generations()) == (ids[1:], ids[2:])


def test_a_damaged_generation_gives_way_to_the_one_before(worker, two_generations, caplog):
    first, second = two_generations
    worker.service.jobs.stop()
    damage(worker, second)
    worker.service.jobs.refill()
    assert worker.order()[0] == "d2"
    assert f"is damaged. Serving {first}" in caplog.text
    assert worker.stores.shared.read().needs_training
    worker.train()
    assert worker.order()[0] == "d6"
    assert not worker.stores.shared.read().needs_training
    assert second not in worker.stores.journal.generations()


def test_with_every_generation_damaged_the_order_is_the_engines(worker, two_generations):
    worker.service.jobs.stop()
    for id in two_generations:
        damage(worker, id)
    worker.service.jobs.refill()
    assert (worker.order(), worker.rerank()["reason"]) == (IDS, "no_evidence")


def test_a_generation_from_an_earlier_release_is_retrained_unasked(start, monkeypatch):
    with monkeypatch.context() as earlier_release:
        chunks = generations._chunks
        earlier_release.setattr(generations, "_chunks", lambda m, *rest: chunks(replace(m, layout=0), *rest))
        earlier_release.setattr(generations, "load", lambda stores, id: None)
        old = start()
        old.service.jobs.stop()
        old.report(*crowd("d2"))
        old.train()
    upgraded = start()
    assert upgraded.order() == IDS
    wait_until(lambda: upgraded.order()[0] == "d2", seconds=180)
    wait_until(lambda: len(upgraded.stores.journal.generations()) == 1)


def test_a_generation_from_a_later_release_is_left_alone(start, monkeypatch):
    worker = start()
    worker.service.jobs.stop()
    worker.report(*crowd("d2"))
    id = worker.train().id
    worker.stores.cache.unload(id)
    monkeypatch.setattr(generations, "LAYOUT", generations.LAYOUT - 1)
    with pytest.raises(Conflict, match="later release"):
        worker.service.jobs.refill()
    assert worker.stores.shared.read().generation == id
    assert start().order() == IDS


def test_a_generation_whose_records_have_other_parts_is_never_read(worker, monkeypatch):
    worker.report(*crowd("d2"))
    id = worker.train().id
    monkeypatch.setattr(generations, "SCHEMA", generations.SCHEMA + 1)
    assert generations.manifests(worker.stores) == []
    with pytest.raises(Unusable):
        generations.load(worker.stores, id)


def test_a_passing_fault_in_the_journal_costs_no_generation(worker, two_generations, monkeypatch):
    load = worker.stores.journal.load_generation

    def flaky(id):
        if id in two_generations:
            raise Unavailable("For now.")
        return load(id)

    monkeypatch.setattr(worker.stores.journal, "load_generation", flaky)
    with pytest.raises(Unavailable):
        worker.train()
    assert set(two_generations) < set(worker.stores.journal.generations())


def test_a_training_that_began_earlier_does_not_replace_a_later_one(worker, monkeypatch):
    worker.report(*crowd("d2"))
    publish, later = generations.publish, []

    def overtaken(*arguments):
        monkeypatch.setattr(generations, "publish", publish)
        worker.report(*crowd("d6", people=20, minutes=60))
        later.append(training.retrain(worker.stores).id)
        return publish(*arguments)

    monkeypatch.setattr(generations, "publish", overtaken)
    worker.train()
    assert [worker.stores.shared.read().generation] == worker.stores.cache.generations() == later
    assert worker.order()[0] == "d6"


def test_a_worker_with_too_little_room_for_its_records_ranks_as_any_other(worker, start, each_cache, monkeypatch):
    worker.report(*crowd("d2"), *reading("ana", "d7"))
    worker.train()
    worker.report(*reading("ana", "d4", minutes=90))
    asks = [{"user": user, "ids": IDS[:count]} for count in (3, 10, 5) for user in ("ana", "p1", None)]
    usual = [worker.scores(**ask) for ask in asks]
    monkeypatch.setattr("reranker.service.search.reading.HOT_BYTES", 512)
    cramped = start(**each_cache)
    assert [cramped.scores(**ask) for ask in asks] == usual
