"""However a long log is cut up to fit in memory, the result is that of the whole."""

from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reranker.core.events import Search, Visit
from reranker.core.history import History
from reranker.training import log, parts, sparse
from reranker.training.log import Log
from reranker.training.parts import Parts, trimmed
from tests.training.support import Learned
from tests.worker import crowd

START = datetime(2026, 3, 2, tzinfo=UTC)

times = st.integers(0, 5).map(lambda minutes: START + timedelta(minutes=minutes))
names = st.sampled_from("abcdefgh")  # Searches, visits and people may share one.
shared = {"time": times, "id": names, "user": st.none() | names, "task": st.none() | names}
listed = st.lists(st.sampled_from("wxyz"), max_size=4)
searches = st.builds(Search, **shared, query=names, hits=listed, shown=listed, scores=st.just([]), teams=st.just([]))
visits = st.builds(Visit, **shared, search=st.none() | names, doc=st.sampled_from("vwxyz"), dwell=st.integers(0, 9))


def contents(histories):
    made = Log.of(histories, "documents", START.timestamp() + 200)
    columns = astuple(made.visits), made.shown.toarray(), made.observed
    return made.users, made.tasks, made.queries, made.docs, list(made.whole.items()), columns


@given(st.lists(searches | visits, max_size=14))
def test_the_parts_give_the_log_of_the_whole(events):
    with patch.object(parts, "PART_EVENTS", 1), patch.object(log, "WHOLE_SEARCHES", 3):
        np.testing.assert_equal(contents(Parts(events)), contents([History.of(events)]))


def test_people_who_have_nothing_in_common_are_unpacked_apart(monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 4)
    events = [Search(time=START, id=f"s{n}", user=f"u{n // 2}", query="leave") for n in range(10)]
    events += [Visit(time=START, id=f"v{n}", search=f"s{n}", doc="d1") for n in range(10)]
    assert [(len(part.searches), len(part.visits)) for part in Parts(events)] == [(2, 2)] * 5


def test_only_the_latest_searches_keep_all_their_hits(monkeypatch):
    monkeypatch.setattr(parts, "WHOLE_SEARCHES", 1)
    hits = [f"d{n}" for n in range(30)]
    given = [Search(time=START + timedelta(days=n), id=f"s{n}", query="leave", hits=hits) for n in (2, 0, 1)]
    [history] = Parts(trimmed(given))
    assert [search.hits for search in history.searches] == [hits[:20], hits[:20], hits]


def test_tallying_in_blocks_changes_no_record(monkeypatch):
    events = crowd("d5") + crowd("d2", query="annual leave", task="hiring")
    whole = Learned(events).trained.records
    monkeypatch.setattr(sparse, "BLOCK_ROWS", 3)
    assert dict(Learned(events).trained.records) == dict(whole)
