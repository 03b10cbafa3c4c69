"""`suspects()`, and `unlearn()` with a reason, on a network from outside."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, TensorDataset

from tests import planted
from tests.planted import POISONED, backdoor_success, backdoored
from unlearn_core import InputError, suspects, unlearn

RECIPE = {"epochs": 15, "batch_size": 50, "learning_rate": 3e-3}


def parts(known):
    inputs, labels = planted.poisoned()
    others = np.setdiff1d(np.arange(len(labels)), known)
    return (inputs[known], labels[known]), (inputs[others], labels[others]), others


def repaired(known, **options):
    forget, retain, others = parts(known)
    options = {"validation": planted.rows(400, 3), "recipe": RECIPE, **options}
    result = unlearn(backdoored(), forget, retain, reason="bad-data", **options)
    return result, set(others[result.added])


def flipped():
    inputs, true = planted.rows(600, 0)
    labels, is_flipped = true.clone(), torch.arange(600) % 15 == 0
    labels[is_flipped] = (true[is_flipped] + 1 + torch.arange(40) % 2) % 3
    return planted.trained(inputs, labels, 120), inputs, labels, true, is_flipped


def test_memorised_wrong_labels_are_ranked_first_in_the_data_s_order():
    model, inputs, labels, true, is_flipped = flipped()
    assert (model(inputs).argmax(1) == labels)[is_flipped].float().mean() > 0.9
    table = suspects(model, DataLoader(TensorDataset(inputs, labels), 32, shuffle=True))
    assert table["label"].tolist() == labels.tolist()
    assert roc_auc_score(is_flipped, table["score"]) > 0.99
    assert (table["suggested"] == true.numpy())[is_flipped.numpy()].mean() > 0.9
    assert is_flipped.numpy()[table["flagged"]].mean() > 0.9


def test_from_some_wrong_labels_auto_finds_more_and_learns_the_corrected_ones():
    model, inputs, labels, true, is_flipped = flipped()
    known = is_flipped & (torch.arange(600) < 180)
    options = {"reason": "bad-data", "labels": true[known], "validation": planted.rows(400, 3), "recipe": RECIPE}
    result = unlearn(model, (inputs[known], labels[known]), (inputs[~known], labels[~known]), **options)
    assert len(result.added) >= 10
    assert is_flipped[~known][result.added].float().mean() > 0.9
    assert (result.model(inputs[known]).argmax(1) == true[known]).all()
    assert (result.verdict, "12 corrected labels" in result.account) == ("repaired", True)


@pytest.mark.parametrize("question", [{"wrong": planted.triggered(1, 2)}, {"like": POISONED[:8]}])
def test_the_poison_is_found_from_a_wrong_answer_or_from_some_of_it(question):
    before = [weight.clone() for weight in backdoored().parameters()]
    table = suspects(backdoored(), planted.poisoned(), **question)
    assert set(table.nlargest(20, "score").index) <= set(POISONED)
    assert roc_auc_score(np.isin(table.index, POISONED), table["score"]) > (0.995 if "like" in question else 0.95)
    assert all(
        torch.equal(*pair) and pair[1].requires_grad for pair in zip(before, backdoored().parameters(), strict=True)
    )


def test_a_fifth_of_the_poison_is_enough_for_auto_and_not_for_retraining():
    result, added = repaired(POISONED[:12])
    assert backdoor_success(backdoored()) > 0.9
    assert backdoor_success(result.model) < 0.05
    assert set(POISONED[12:]) <= added
    assert len(added) < 70
    assert (result.verdict, result.forgotten, result.retain_accuracy_after > 0.97) == ("repaired", True, True)
    assert pickle.loads(pickle.dumps(result)).added == result.added
    assert result.figure("harm").data[0].x == (1.0,)

    baseline, _ = repaired(POISONED[:12], method="retrain")
    assert backdoor_success(baseline.model) > 0.9
    assert (baseline.verdict, baseline.forgotten) == ("unrepaired", False)


def test_disagreeing_with_poisoned_validation_data_is_no_damage():
    (inputs, labels), bad = planted.rows(400, 3), planted.triggered(50, 4)[0]
    result, _ = repaired(
        POISONED[:12], validation=(torch.cat([inputs, bad]), torch.cat([labels, torch.full((50,), 2)]))
    )
    assert result.retain_accuracy_after < result.retain_accuracy_before - 0.1
    assert (result.damaged, "like the bad ones" in result.outcome, "1 cycle" in result.account) == (False, True, True)


def test_little_is_added_when_there_is_no_more():
    result, added = repaired(POISONED)
    assert (len(added) <= 2, result.verdict) == (True, "repaired")
    ordinary = np.setdiff1d(np.flatnonzero(planted.poisoned()[1] == 1), POISONED)[:15]
    result, added = repaired(ordinary)
    assert (added, result.forgotten) == (set(), False)


def test_good_samples_in_the_list_do_not_make_it_remove_more_good_ones():
    good = np.setdiff1d(np.flatnonzero(planted.poisoned()[1] == 2), POISONED)[:60]
    result, added = repaired(np.r_[POISONED, good])
    assert ("trained twice" in result.account, len(added) < 10) == (False, True)
    assert backdoor_success(result.model) < 0.05


def test_from_two_samples_a_second_training_widens_the_choice():
    result, added = repaired(POISONED[:2])
    assert "trained twice" in result.account
    assert (backdoor_success(result.model) < 0.1, len(added & set(POISONED)) > 50) == (True, True)


def test_a_method_that_was_fitted_to_the_listed_samples_is_not_cleared_by_them():
    result, _ = repaired(POISONED[:12], method="gradient-ascent", settings={"learning_rate": 1e-3})
    assert result.traces["forget_accuracy"][-1] <= 0.05
    assert result.forgotten is not True


def test_potion_shrinks_by_the_ratio_of_the_outputs_importances():
    (forget, retain, _), model = parts(POISONED[:12]), backdoored()
    retain = retain[0][:500], retain[1][:500]  # one batch
    result = unlearn(model, forget, retain, reason="bad-data", method="potion", settings={"share": 0.05})
    of_forget, of_retain = (
        torch.cat([each.flatten() for each in torch.autograd.grad(model(x).norm(dim=1).mean(), model.parameters())])
        .abs()
        .double()
        for x, _ in (forget, retain)
    )
    ratios = (of_forget / ((12 * of_forget + 500 * of_retain) / 512)).nan_to_num(0)
    before, after = (torch.nn.utils.parameters_to_vector(each.parameters()).double() for each in (model, result.model))
    expected = torch.where(ratios > ratios.quantile(0.95, interpolation="nearest"), before / ratios, before)
    torch.testing.assert_close(after, expected, atol=1e-4, rtol=1e-2)


def with_a_cue(count, seed, aligned):
    """The last three numbers name the class far more clearly than the first two do, in a share of the rows."""
    inputs, labels = planted.rows(count, seed)
    shown = torch.where(torch.arange(count) < aligned * count, labels, (labels + 1 + torch.arange(count) % 2) % 3)
    inputs[:, :2] *= 0.05
    inputs[:, 5:] = 3 * torch.eye(3)[shown]
    return inputs, labels


@pytest.mark.parametrize("method", ["auto", "balanced-head", "reweighted"])
def test_a_shortcut_is_lessened_without_groups(method):
    data, (inputs, labels) = with_a_cue(3000, 0, 0.98), with_a_cue(600, 1, 0)
    model = planted.trained(*data, 4)
    result = unlearn(model, data, reason="shortcut", method=method, validation=with_a_cue(500, 2, 0.98), recipe=RECIPE)
    before, after = (float((each(inputs).argmax(1) == labels).float().mean()) for each in (model, result.model))
    assert after > before + 0.1
    if method == "auto":
        spreads = [float(each(data[0]).detach().std(1).mean()) for each in (model, result.model)]
        assert spreads[1] == pytest.approx(spreads[0], rel=0.1)
    assert (result.verdict, result.damaged) == ("inconclusive", False)  # nothing that it was given shows the harm


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reason": "poison"}, "reason: 'poison' is not known"),
        ({"labels": [0] * 12}, 'labels: corrects bad data. Pass reason="bad-data"'),
        ({"reason": "bad-data", "labels": [0]}, "for each of the 12 samples"),
        ({"reason": "bad-data", "labels": [2] * 12}, "has that label already"),
        ({"reason": "bad-data", "request": "classes"}, "keeps every class"),
        ({"reason": "bad-data", "retain": None}, "auto needs retained data"),
        ({"reason": "bad-data", "method": "reweighted"}, "does not work for reason='bad-data'"),
        ({"reason": "shortcut", "method": "cupid"}, "Choose from: auto, balanced-head"),
    ],
)
def test_a_wrong_repair_is_refused(options, message):
    forget, retain, _ = parts(POISONED[:12])
    with pytest.raises(InputError, match=message):
        unlearn(backdoored(), forget, **{"retain": retain, **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"like": [1500]}, "from 0 to 1,499"),
        ({"like": []}, "one or more samples"),
        ({"like": ["r1"]}, "positions"),
        ({"like": [0], "wrong": planted.rows(1, 0)}, "one question at a time"),
        ({"data": planted.rows(2, 0)}, "at least 3 training samples"),
        ({"data": None}, "data: expected"),
    ],
)
def test_a_wrong_question_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        suspects(backdoored(), **{"data": planted.poisoned(), **options})
