import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.request import resolve_request
from unlearn_core.evaluation.measures import Outputs, distance_to_retrained, measure
from unlearn_core.evaluation.membership import auc, matched_attack_auc
from unlearn_core.spec.sections import ForgetSpec

SCORES = st.lists(st.integers(0, 5), min_size=1, max_size=20).map(np.array)


@given(SCORES, SCORES)
def test_auc_agrees_with_scikit_learn(positive, negative):
    weights = 1.0 + np.arange(len(negative))
    truth, scores = [1] * len(positive) + [0] * len(negative), np.concatenate([positive, negative])
    expected = roc_auc_score(truth, scores, sample_weight=[1] * len(positive) + list(weights))
    assert auc(positive, negative, weights) == pytest.approx(expected)


def test_matching_keeps_a_shortcut_from_passing_for_membership():
    rng = np.random.default_rng(0)
    member_aligned, unseen_aligned = rng.random(3000) < 0.99, rng.random(3000) < 0.5
    members, unseen = (rng.normal(5 * aligned) for aligned in (member_aligned, unseen_aligned))
    assert auc(members, unseen) > 0.7
    assert matched_attack_auc(members, member_aligned, unseen, unseen_aligned) == pytest.approx(0.5, abs=0.03)
    assert matched_attack_auc(members + 2, member_aligned, unseen, unseen_aligned) > 0.85


def test_attack_without_a_matching_test_sample_has_no_figure():
    assert matched_attack_auc(np.ones(2), np.array(["a", "a"]), np.ones(1), np.array(["b"])) is None


def test_distance_is_in_units_of_the_references_spread():
    references = [np.array([[p, 1 - p]]) for p in (0.1, 0.2, 0.4)]
    assert distance_to_retrained(np.array([[1.0, 0.0]]), references) == pytest.approx((2.3 / 3) / 0.2)
    assert np.mean([distance_to_retrained(one, references) for one in references]) == pytest.approx(1)
    assert distance_to_retrained(references[0], references[:1]) is None


def test_each_accuracy_is_measured_on_its_own_rows():
    labels = np.array([0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 1])
    predicted = np.array([0, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0])
    groups = np.array(["aligned"] * 6 + ["conflicting"] * 5)
    splits = {"train": np.arange(4), "val": np.arange(0), "test": np.arange(4, 11)}
    data = SampleSet(np.zeros((11, 1, 1, 3)), "", np.arange(11).astype(str), labels, ["a", "b"], splits, groups)
    outputs = Outputs(data, np.eye(2, dtype=np.float32)[predicted])
    assert measure(outputs, resolve_request(ForgetSpec(classes=["a"]), data, seed=0)) == {
        "retain_accuracy": 1 / 3,
        "forget_accuracy": 0.75,
        "retain_train_accuracy": 1.0,
        "forget_train_accuracy": 0.5,
        "attack_auc": 0.25,
        "mia_efficacy": 0.5,
        "forget_accuracy_aligned": 1.0,
        "forget_accuracy_conflicting": 0.5,
        "group_gap": 0.5,
        "max_group_accuracy": 1.0,
    }
