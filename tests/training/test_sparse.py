"""The compiled and the kept forms of matrix operations agree with plain NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from reranker.storage.scratch import Scratch
from reranker.training.jobs import Jobs
from reranker.training.sparse import top_k
from reranker.training.tables import Blocks


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_top_k_keeps_the_entries_furthest_from_zero_and_the_first_of_equals(count):
    dense = np.random.default_rng(count).integers(-4, 5, (200, 11))
    place = np.argsort(np.argsort(-abs(dense), kind="stable"))
    np.testing.assert_equal(top_k(csr_array(dense), count).toarray(), dense * (place < count))


def test_blocks_in_a_scratch_file_act_as_one_matrix_and_leave_nothing_behind(tmp_path):
    chance, scratch = np.random.default_rng(0), Scratch(tmp_path)
    dense, rows = chance.integers(0, 3, (30, 4)), chance.integers(0, 30, 50)
    blocks = Blocks(Jobs(keep=scratch.keep), map(csr_array, np.split(dense, [0, 7, 7, 20])))
    np.testing.assert_equal(blocks[rows].toarray(), dense[rows])
    assert blocks[rows[:0]].shape == (0, 4)
    np.testing.assert_equal(blocks.dot(rows[:4]), dense @ rows[:4])
    np.testing.assert_equal(blocks.combined(rows[:30]), rows[:30] @ dense)
    assert list(tmp_path.iterdir()) == []
    scratch.close()
