import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from unlearn_core.evaluation.continual.scores import ACCURACIES, crd, final_scores, fri, rrd, spread
from unlearn_core.runs.continual.summary import bound_warnings, masking_warnings


def test_crd_and_rrd_from_the_papers_table():
    rows = [48.80, 0.27, 92.89, 0.01], [28.18, 17.86, 84.49, 44.30], [79.33, 50.93, 94.80, 74.63]
    plain, defended, joint = (dict(zip(ACCURACIES, np.divide(row, 100), strict=True)) for row in rows)
    assert crd(plain, defended) == pytest.approx(14.51, abs=1e-9)
    assert rrd(joint, defended) == pytest.approx(31.70, abs=1e-9)


def test_forgetting_is_the_fall_from_each_earlier_tasks_best():
    matrix = np.array([[0.8, np.nan, np.nan], [0.9, 0.7, np.nan], [0.5, 0.8, 0.95]])[..., None] * [1, 0.5, 1, 0.25]
    found = final_scores(matrix)
    assert (found["class_clean"], found["task_attacked"], found["last_task"]) == pytest.approx((0.75, 0.1875, 0.95))
    assert found["class_clean_forgetting"] == pytest.approx((0.4 - 0.1) / 2)
    assert fri(final_scores(matrix / 3), found) == pytest.approx(10)
    matrix[:2] = np.nan
    assert set(final_scores(matrix)) == {*ACCURACIES, "last_task"}


def test_the_interval_is_students():
    values = [0.3, 0.5, 0.45, 0.7]
    found = spread(values)
    ends = found["mean"] - found["margin"], found["mean"] + found["margin"]
    assert ends == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert spread([0.3]) == {"mean": 0.3, "deviation": None, "margin": None}


def test_an_upper_bound_that_is_beaten_is_named():
    clean = {"er": 0.4, "er+at": 0.23, "er+at+aflc": 0.33, "der+trades": 0.9, "joint": 0.55, "joint+at": 0.22}
    (warning,) = bound_warnings(pd.DataFrame(clean.items(), columns=["variant", "class_clean"]))
    assert warning.startswith("joint+at is no upper bound")


def test_masked_gradients_are_named():
    rows = {"er": (0.2, 0.3, 0.3), "er+at": (0.5, 0.55, 0.3), "der+at": (0.5, 0.4, 0.6)}
    table = pd.DataFrame(rows, ["pgd", "fgsm", "square"]).reset_index(names="attack")
    table = table.melt("attack", var_name="variant", value_name="accuracy").assign(norm="linf", radius=0.1)
    assert "gradients of der+at, er+at may be masked" in masking_warnings(table, "linf", 0.1)[0]
    assert masking_warnings(table[table["variant"] == "er"], "linf", 0.1) == []
