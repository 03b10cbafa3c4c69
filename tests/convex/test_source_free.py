import inspect

import numpy as np
import pytest
import torch
from sklearn.covariance import ledoit_wolf_shrinkage

from tests.heads import problem, rows_and_labels
from unlearn_core import InputError, forget_source_free
from unlearn_core.convex.closed_form import closed_form
from unlearn_core.convex.losses import Squared
from unlearn_core.convex.newton import fit
from unlearn_core.convex.objective import EmpiricalRisk, gram
from unlearn_core.convex.probing import factorised, probe, semidefinite
from unlearn_core.convex.tangent import Layer, Tangent


def ridge(x, labels, penalty):
    return np.linalg.solve(x.T @ x + len(x) * penalty * np.eye(x.shape[1]), x.T @ np.eye(3)[labels]).T


def test_it_can_be_given_nothing_of_the_retained_rows():
    parameters = inspect.signature(forget_source_free).parameters.values()
    assert [it.name for it in parameters if it.default is it.empty] == [
        "weights",
        "features",
        "labels",
        "count",
        "penalty",
    ]


@pytest.mark.parametrize(("forgotten", "features"), [(10, 30), (200, 6)])
def test_the_closed_form_is_the_formula(forgotten, features):
    (x, labels), count, penalty = rows_and_labels(3, 400, features), 400, 1e-3
    weights, x_f, kept = ridge(x, labels, penalty).T, x[:forgotten], count - forgotten
    s = x_f.T @ x_f / forgotten
    rho = max(ledoit_wolf_shrinkage(x_f, assume_centered=True), 0.3 * features / (features + forgotten))
    inverse = np.linalg.inv(kept * ((1 - rho) * s + (rho * np.trace(s) / features + penalty) * np.eye(features)))
    h = kept / forgotten * (1 - rho) * np.diag(x_f @ inverse @ x_f.T)
    residuals = x_f @ weights - np.eye(3)[labels[:forgotten]]
    expected = weights + inverse @ (x_f.T @ (residuals / (1 - h)[:, None]) + forgotten * penalty * weights)
    np.testing.assert_allclose(forget_source_free(weights.T, x_f, labels[:forgotten], count, penalty), expected.T)


def test_the_mixed_linear_form_of_one_layer_is_the_closed_form():
    objective, _ = problem("squared", 3, rows=10, features=40, penalty=0.01)
    features = objective.design.features.clone()
    features[:, 0] += 2  # one strong direction, so that Ledoit and Wolf would shrink less than the floor does
    objective.design.features.copy_(features)
    layer = Layer("head", features[:, None], torch.eye(3).double().expand(10, 3, 3)[:, :, None])
    weights = torch.randn(3, 40, dtype=torch.float64)
    linearised = EmpiricalRisk(Tangent([layer]), objective.targets, Squared(), 0.01).at(weights.view(1, -1))
    torch.testing.assert_close(
        closed_form(linearised, 100).weights.view(3, 40), closed_form(objective.at(weights), 100).weights
    )


@pytest.mark.parametrize(("loss", "classes"), [("squared", 3), ("logistic", 2)])
def test_with_enough_probes_both_solvers_recover_the_forget_hessian(loss, classes):
    objective, _ = problem(loss, classes, rows=40, features=6)
    point = objective.at(fit(objective).weights + 0.3)
    true = gram(objective.design.features, point.row_curvature())
    for solver in (semidefinite, factorised):
        assert (solver(*probe(point, 100, 0)) - true).norm() < 2e-3 * true.norm()


def test_the_solvers_agree_where_the_cone_binds():
    directions = torch.randn(60, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    curvatures = directions.square() @ torch.tensor([3, 2, 1, 1, -1.0]).double()
    by_cvxpy = semidefinite(directions, curvatures)
    assert torch.linalg.eigvalsh(by_cvxpy)[0] == pytest.approx(0, abs=1e-4)
    torch.testing.assert_close(factorised(directions, curvatures), by_cvxpy, atol=2e-3, rtol=0)


@pytest.mark.parametrize("estimator", ["closed-form", "sdp", "factorised"])
@pytest.mark.parametrize(("loss", "classes"), [("squared", 3), ("logistic", 2), ("logistic", 3)])
def test_every_estimator_nears_retraining(estimator, loss, classes):
    whole, labels = problem(loss, classes, rows=1000, penalty=1000 * 1e-3)
    before, retrained = fit(whole).weights, fit(whole.rows(torch.arange(150, 1000), 850 * 1e-3)).weights
    forget = whole.design.features[:150], labels[:150]
    after = forget_source_free(before, *forget, 1000, 1e-3, loss=loss, estimator=estimator)
    assert (after - retrained).norm() < 0.7 * (before - retrained).norm()


@pytest.mark.parametrize("features", [6, 60])
@pytest.mark.parametrize("forgotten", [1, 2, 3])
def test_a_handful_of_rows_does_better_than_nothing(forgotten, features):
    ratios = []
    for seed in range(20):
        x, labels = rows_and_labels(3, 300, features, seed)
        before, retrained = ridge(x, labels, 1e-3), ridge(x[forgotten:], labels[forgotten:], 1e-3)
        after = forget_source_free(before, x[:forgotten], labels[:forgotten], 300, 1e-3).numpy()
        ratios.append(np.linalg.norm(after - retrained) / np.linalg.norm(before - retrained))
    assert np.median(ratios) < 1


def test_public_rows_help_and_noise_is_fresh():
    x, labels = rows_and_labels(3, 2000, 30)
    before, retrained = ridge(x[:500], labels[:500], 1e-4), ridge(x[20:500], labels[20:500], 1e-4)
    plain, helped, *noisy = (
        forget_source_free(before, x[:20], labels[:20], 500, 1e-4, **more).numpy()
        for more in ({}, {"public": x[500:]}, {"noise": 2.0}, {"noise": 2.0})
    )
    assert np.linalg.norm(helped - retrained) < 0.8 * np.linalg.norm(plain - retrained)
    assert 1 < np.std(noisy[0] - plain) < 3 and not np.allclose(*noisy)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"penalty": 0}, "set it above 0"),
        ({"features": np.full((4, 200), np.inf)}, "row 0, column 0. Fill it in"),
        ({"weights": np.ones((200, 3))}, "one column for each feature"),
        ({"labels": np.array([0, 1, 2, 3])}, "from 0 to 2"),
        ({"count": 4}, "more than the 4"),
        ({"estimator": "sdp"}, "Use 'factorised'"),
        ({"estimator": "public"}, "needs it"),
        ({"loss": "hinge"}, "squared, logistic"),
    ],
)
def test_bad_input_names_the_remedy(change, words):
    given = {"weights": np.ones((3, 200)), "features": np.ones((4, 200)), "labels": np.zeros(4, int), "count": 50}
    with pytest.raises(InputError, match=words):
        forget_source_free(**{**given, "penalty": 0.1, **change})
