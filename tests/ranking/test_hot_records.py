import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.ranking.experts import EVERYONE
from reranker.ranking.explanation import explain
from reranker.ranking.hot_records import HotRecords
from reranker.ranking.methods import METHODS
from reranker.ranking.model import Model
from reranker.ranking.order import rank
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.ranking.records import ABSENT

KEYS = st.text("abé/", max_size=3)


@given(st.lists(st.dictionaries(KEYS, st.none() | st.binary(min_size=1, max_size=300), min_size=1)), st.lists(KEYS))
def test_it_holds_what_a_dict_would_until_it_is_full(batches, asked):
    hot, held = HotRecords(4_000), {}
    for batch in batches:
        if hot.add(list(batch), list(batch.values())):
            held = {key: record or ABSENT for key, record in batch.items()} | held
    assert hot.find(asked)[1] == [key for key in asked if key not in held]
    assert hot.read(list(held)) == list(held.values())
    entries, starts = hot.find(list(held))[0]
    assert all(
        entries[start:].tobytes().startswith(record) for start, record in zip(starts, held.values(), strict=True)
    )


def test_it_refuses_too_many_bytes_and_too_many_keys():
    hot = HotRecords(4_000)
    assert not hot.add(["large"], [bytes(4_001)])
    assert not hot.add(list("abcdefghi"), [None] * 9)
    assert hot.add(list("abcdefgh"), [bytes(400)] * 8)


@pytest.mark.parametrize("method", METHODS)
def test_ranking_keeps_no_hold_on_the_records(method):
    ranker, request, hot = Ranker(Model(language="english")), RankRequest("a b", ["c/a", "c/b"]), HotRecords(8_000)
    keys = ranker.keys(request)
    hot.add(keys, [None] * len(keys))
    features = Features(ranker, request, lambda keys: [ABSENT] * len(keys), records=hot.find(keys)[0])
    explain(features, method, rank(features, method))
    ranker.expert_finder(EVERYONE).experts(features.voters, None, 3)
    held = weakref.ref(features.entries)
    del hot, features
    assert held() is None
