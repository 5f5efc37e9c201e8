from random import Random

import numpy as np
import pytest

from reranker.core.settings import Settings
from reranker.training import subjects
from reranker.training.corpus import Corpus
from reranker.training.jobs import Jobs
from tests.training.support import history_of, log_of
from tests.worker import reading


def subjects_of(documents, events=()):
    corpus = Corpus.of(log_of([history_of(events)], "a"), documents, Settings(), Jobs())
    return dict(zip(corpus.docs, corpus.subjects().tolist(), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_subjects_hide_a_page_keep_to_a_collection_and_owe_nothing_to_the_log(seed, monkeypatch):
    monkeypatch.setattr(subjects, "BRANCHES", 3)
    monkeypatch.setattr(subjects, "SAMPLE", 70)
    chance, sizes = Random(seed), {"a": 200, "b": 10 + 7 * seed, "tiny": 9}
    documents = [
        (f"{collection}/{n}", {"title": " ".join(f"w{chance.randrange(3 + 40 * seed)}" for _ in range(1 + n % 5))})
        for collection, size in sizes.items()
        for n in range(size)
    ]
    found = subjects_of(documents)
    assert {key for key in found if found[key] == subjects.NO_SUBJECT} == {f"tiny/{n}" for n in range(9)}
    assert np.bincount([subject for subject in found.values() if subject >= 0]).min() >= 10
    assert len({(subject, key[0]) for key, subject in found.items()}) == len(set(found.values())) > 3

    events = reading("ana", "150", query="w1 unheard", hits=[]) + reading("bo", "gone", hits=[])
    assert subjects_of(chance.sample(documents, len(documents)), events) == found | {"a/gone": subjects.NO_SUBJECT}
