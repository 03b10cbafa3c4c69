import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlearn_core.evaluation.front import on_front, shortfall


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12))
def test_the_front_is_what_nothing_beats(points):
    unbeaten = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    chosen = np.array(points)[on_front(*np.array(points, float).T)]
    assert sorted(map(tuple, chosen.tolist())) == sorted(unbeaten)


def test_missing_figures_are_not_on_the_front():
    assert on_front(np.array([np.nan, 1, 0]), np.array([0, 1, np.nan])).tolist() == [False, True, False]


def test_overshooting_the_band_is_no_better_than_falling_short():
    assert shortfall("attack_auc", np.array([0.2, 0.5, 0.8]), (0.48, 0.52)) == pytest.approx([0.28, 0, 0.28])
    assert np.isnan(shortfall("forget_accuracy", np.array([0.0]), None)).all()  # zero is no target for samples
    assert shortfall("retain_accuracy", np.array([0.9, 0.7]), (0.7, 0.8)).argmin() == 0
