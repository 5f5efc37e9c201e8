from hypothesis import given
from hypothesis import strategies as st

from reranker.ranking.hot_records import HotRecords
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
