import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.ranking.metrics import Lift, average_precision, ndcg, rank_bands


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_ndcg_and_average_precision_agree_with_trec_eval(ranked, missed):
    grades = ranked + missed
    judged = {"q": {str(doc): grade for doc, grade in enumerate(grades)}}
    run = {"q": {str(doc): -float(doc) for doc in range(len(ranked))}}
    expected = ir_measures.calc_aggregate([ir_measures.nDCG @ 10, ir_measures.AP], judged, run)
    assert ndcg(np.array(ranked, float), np.array(grades, float)) == pytest.approx(expected[ir_measures.nDCG @ 10])
    assert average_precision(np.array(ranked), np.count_nonzero(grades)) == pytest.approx(expected[ir_measures.AP])


def test_rank_bands_share_out_every_relevant_document():
    gains = np.zeros(60)
    gains[[0, 9, 10, 39, 40, 59]] = 1
    assert (8 * rank_bands(gains, 8)).tolist() == [2, 1, 0, 1, 2, 2]


def test_a_lift_has_the_usual_interval():
    lift = Lift.of(np.array([0.0, 0.2, 0.4]))
    assert (lift.mean, lift.error) == pytest.approx((0.2, 0.2 / np.sqrt(3)))
