"""The signals' declarations, the prior, the vectors that they read, and the explanation that they add up to."""

import msgspec
import numpy as np
import pytest
from scipy.sparse import random_array

from reranker.core.errors import InvalidInput
from reranker.ranking.blend import Blend, Scorer, load_prior
from reranker.ranking.explanation import explain
from reranker.ranking.methods import METHODS
from reranker.ranking.order import rank
from reranker.ranking.signals import SIGNALS, WEIGHTS
from reranker.ranking.vectors import ENTRY, dense_dot, in_filter
from reranker.training.packing import bloom_filters, dense_part
from tests.ranking.departments import Company
from tests.training.support import Learned


def test_a_blend_is_read_by_name_whatever_signals_came_or_went():
    stored = msgspec.msgpack.encode(Blend({"since_deleted": 9.0, "title_match": 2.0}))
    signals = np.eye(len(SIGNALS))
    scores = Scorer(msgspec.msgpack.decode(stored, type=Blend)).scores(signals)
    assert {name: score for name, score in zip(SIGNALS, scores, strict=True) if score} == {"title_match": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [("titel_match = 1", "no signal `titel_match`"), ("engine_score = -1", "slope of -1"), ("[", "")],
)
def test_a_bad_prior_is_refused(tmp_path, text, message):
    (tmp_path / "prior.toml").write_text(text)
    with pytest.raises(InvalidInput, match=f"Cannot use the prior.*{message}"):
        load_prior(tmp_path / "prior.toml")


def test_dense_vectors_survive_packing():
    vectors = np.random.default_rng(0).normal(size=(5, 48)).astype(np.float32) * [[1], [100], [0], [0.01], [1]]
    part, other = dense_part(vectors), np.linspace(-1, 1, 48, dtype=np.float32)
    entries = np.rec.fromarrays([part.indices, part.data], ENTRY).view(np.ndarray).astype(ENTRY)
    for vector, first, last in zip(vectors, part.indptr, part.indptr[1:], strict=False):
        assert dense_dot(other, entries[first:last]) == pytest.approx(other @ vector, abs=0.04 * abs(vector).max())


def test_a_bloom_filter_holds_every_word_and_few_others():
    words = random_array((20, 5_000), density=0.02, format="csr", rng=0)
    found = np.array([[in_filter(bloom, key) for key in range(5_000)] for bloom in bloom_filters(words).view(ENTRY)])
    assert found[words.toarray() > 0].all()
    assert found[words.toarray() == 0].mean() < 0.05


@pytest.fixture(scope="module")
def features():
    company = Company(0)
    learned = Learned(company.events(), company.documents)
    ids = company.hits["policy"]
    scores = [900, *(8 - place / 10 for place in range(len(ids) - 2)), 0.01]
    return learned.features("policy", ids, scores, user="sales0", groups=["sales"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("private", [False, True])
def test_an_explanation_sums_to_its_score(features, method, private):
    ranking = rank(features, method)
    for explanation, score in zip(explain(features, method, ranking, private), ranking.scores, strict=True):
        assert sum(part.score for part in explanation.signals) == pytest.approx(score, abs=1e-6)
        assert list(explanation.weights) == (list(WEIGHTS) if method == "auto" else [])
        for weight, amount in explanation.weights.items():
            assert sum(part.score for part in explanation.signals if part.weight == weight) == pytest.approx(amount)


def test_the_rules_that_fired_are_listed_with_what_each_added(features):
    for explanation in explain(features, "auto", rank(features, "auto")):
        (rules,) = [part.score for part in explanation.signals if part.signal == "rules"]
        assert sum(firing.score for firing in explanation.rules) == pytest.approx(rules)
        assert sum(firing.strength for firing in explanation.rules) == pytest.approx(6, abs=0.02)  # One for each pair.


def test_a_private_explanation_gives_the_user_weight_whole(features):
    def personal(private):
        explanations = explain(features, "auto", rank(features, "auto"), private)
        return {part.signal for each in explanations for part in each.signals if part.weight == "user"}

    assert personal(private=True) == {"personal"}
    assert personal(private=False) >= {"own_visits", "own_taste", "group_taste"}
