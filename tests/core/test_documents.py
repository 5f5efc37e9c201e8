from hypothesis import given
from hypothesis import strategies as st

from reranker.core.documents import as_listed, document_key, listed_keys

keys = st.builds(document_key, st.sampled_from(["a", "b", "a\nb"]), st.text("ab/\n", min_size=1, max_size=5))


@given(st.lists(keys, min_size=1, max_size=5))
def test_keys_come_back_from_a_logged_search(keys):
    assert listed_keys(*as_listed(keys)) == keys


def test_hits_of_one_collection_are_logged_as_bare_ids():
    assert as_listed(["wiki/1", "wiki/wiki/2"]) == (["1", "wiki/2"], "wiki")
    assert as_listed(["wiki/1", "news/2"]) == ([("wiki", "1"), ("news", "2")], None)
