"""However a long log is cut up to fit in memory, the result is that of the whole."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perf.generate import World
from reranker.core.events import Search, Visit, decode_event, encode_event
from reranker.core.history import History
from reranker.storage.journal_format import user_and_search
from reranker.training import corpus, holdout, log, parts, tables
from reranker.training.jobs import Jobs
from reranker.training.parts import parts_of
from tests.training.support import Learned, log_of

START = datetime(2026, 3, 2, tzinfo=UTC)

times = st.integers(0, 5).map(lambda minutes: START + timedelta(minutes=minutes))
names = st.sampled_from("abcdefgh")  # Searches, visits and people may share one.
shared = {"time": times, "id": names, "user": st.none() | names, "task": st.none() | names}
listed = st.lists(st.sampled_from("wxyz"), max_size=4)
searches = st.builds(Search, **shared, query=names, hits=listed, shown=listed, scores=st.just([]), teams=st.just([]))
visits = st.builds(Visit, **shared, search=st.none() | names, doc=st.sampled_from("vwxyz"), dwell=st.integers(0, 9))


def histories(events):
    """Those of the parts that a journal of these events is read in."""
    keys = [user_and_search(event) for event in events]
    reports = [
        (search or place, user, isinstance(event, Visit), encode_event(event))
        for place, (event, (user, search)) in enumerate(zip(events, keys, strict=True))
    ]
    return [part() for part in parts_of(reports, decode_event, Jobs())]


def contents(histories):
    made = log_of(histories, now=START.timestamp() + 200)
    visits = {name: getattr(made.visits, name) for name in made.visits.columns}
    rows = made.levels[made.visits.number], made.shown[np.arange(len(made.shown))].toarray(), made.observed
    return made.users, made.tasks, made.queries(), made.docs, list(made.whole().items()), visits, rows


@given(st.lists(searches | visits, max_size=14))
def test_the_parts_give_the_log_of_the_whole(events):
    with patch.multiple(parts, PART_EVENTS=1, CHUNK_EVENTS=4), patch.object(log, "WHOLE_SEARCHES", 3):
        np.testing.assert_equal(contents(histories(events)), contents([History.of(events)]))


def test_people_who_have_nothing_in_common_are_decoded_apart(monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 4)
    events = [Search(time=START, id=f"s{n}", user=f"u{n // 2}", query="leave") for n in range(10)]
    events += [Visit(time=START, id=f"v{n}", search=f"s{n}", doc="d1") for n in range(10)]
    assert [(len(part.searches), len(part.visits)) for part in histories(events)] == [(2, 2)] * 5


def test_a_search_that_no_visit_can_have_come_from_is_not_decoded():
    events = [Search(time=START, id=user, user=user, query="leave") for user in ("ana", "bo", "cy")]
    events += [Visit(time=START, id="v", search="ana", doc="d1"), Visit(time=START, id="w", user="bo", doc="d1")]
    assert [search.id for part in histories(events) for search in part.searches] == ["ana", "bo"]


def test_only_the_latest_searches_keep_all_their_hits(monkeypatch):
    monkeypatch.setattr(log, "WHOLE_SEARCHES", 1)
    hits = [f"d{n}" for n in range(30)]
    given = [Search(time=START + timedelta(days=n), id=f"s{n}", query="leave", hits=hits) for n in (2, 0, 1)]
    made = log_of(histories(given + [Visit(time=START, id=each.id, search=each.id, doc="d1") for each in given]))
    assert [msgspec.msgpack.decode(search, type=Search) for search in made.whole().values()] == given[:1]


def test_cutting_the_work_into_tasks_changes_only_the_rounding(monkeypatch):
    monkeypatch.setattr(holdout, "FOLDS", 1)
    world = World(events=600, people=12, documents=60)
    events = [
        event | {"groups": ["staff"], "task": event.get("task") if n % 3 else None}
        for n, event in enumerate(world.events())
    ]
    whole = Learned(events, world.documents())
    monkeypatch.setattr(tables, "TASK_ROWS", 70)
    monkeypatch.setattr(corpus, "BATCH", 25)
    cut = Learned(events, world.documents())

    assert cut.trained.records.keys() == whole.trained.records.keys()
    assert cut.trained.model.readers == whole.trained.model.readers
    for search in (event for event in events[:100] if event["type"] == "search"):
        request = {"ids": search["hits"], **{name: search[name] for name in ("query", "user", "task", "groups")}}
        assert cut.features(**request).signals == pytest.approx(whole.features(**request).signals, abs=0.01)
        for method in "thesis", "slope-one":
            assert cut.scores(method=method, **request) == pytest.approx(
                whole.scores(method=method, **request), abs=1e-4
            )
