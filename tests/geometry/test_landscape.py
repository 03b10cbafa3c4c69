import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional

from tests.networks import make, snapshot
from unlearn_core.geometry import trail
from unlearn_core.geometry.curvature import top_eigenvectors
from unlearn_core.geometry.landscape import Landscape, filter_normalised, gradient_of, length_of, toward, unit
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.task import Classification, Scores, score

CURVATURES = torch.tensor([1.0, 9.0, -20.0, 4.0, 0.5, 0.0], dtype=torch.float64)
AXES = torch.linalg.qr(torch.randn(6, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))).Q
HESSIAN = AXES @ CURVATURES.diag() @ AXES.T


class Quadratic:
    def scores(self, model, batch):
        weight = model.weight[0]
        return Scores((weight @ HESSIAN @ weight / 2).expand(len(batch.labels)), batch.labels < 0)


def problem(name):
    model, inputs, labels = make(name)
    return model, as_examples((inputs, labels), next(model.parameters()), "data")


@pytest.fixture
def bowl():
    model = nn.Linear(6, 1, bias=False).double()
    return model, as_examples((torch.zeros(300, 6), torch.zeros(300).long()), model.weight, "data")


def test_a_quadratic_gives_its_known_eigenvectors_and_surface(bowl):
    model, examples = bowl
    (first, u), (second, v) = top_eigenvectors(model, Quadratic(), examples, tolerance=1e-10)
    assert (first, second) == pytest.approx((9, 4))
    assert (abs(u["weight"][0] @ AXES[:, 1]), abs(v["weight"][0] @ AXES[:, 3])) == pytest.approx((1, 1))

    nn.init.zeros_(model.weight)
    landscape = Landscape(model, Quadratic(), {"loss": examples})
    for a in np.linspace(-1, 1, 5):
        for b in np.linspace(-2, 2, 5):
            assert landscape.losses([u, v], [a, b])["loss"] == pytest.approx((9 * a**2 + 4 * b**2) / 2)


@pytest.mark.parametrize("name", ["attention", "grouped"])
def test_eigenvalues_are_the_dense_hessians(name):
    model, inputs, labels = make(name, samples=12)
    found = top_eigenvectors(model, Classification(), as_examples((inputs, labels), next(model.parameters()), "data"))
    precise = copy.deepcopy(model).double().eval()
    shapes = {key: weight.shape for key, weight in precise.named_parameters()}

    def loss(flat):
        parts = flat.split([shape.numel() for shape in shapes.values()])
        weights = {key: part.view(shape) for (key, shape), part in zip(shapes.items(), parts, strict=True)}
        return functional.cross_entropy(functional_call(precise, weights, inputs.double()), labels)

    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        hessian = torch.autograd.functional.hessian(loss, nn.utils.parameters_to_vector(precise.parameters()))
    assert [value for value, _ in found] == pytest.approx(torch.linalg.eigvalsh(hessian)[[-1, -2]].tolist(), rel=2e-3)


def test_each_models_point_has_its_own_loss_and_beyond_them_is_finite():
    (start, examples), task = problem("small-cnn"), Classification()
    others = [copy.deepcopy(start) for _ in range(2)]
    for size, other in zip((0.01, 100), others, strict=True):
        other.norm1.running_var *= size
        other.norm2.running_mean += 0.3
        nn.init.normal_(other.dense.weight)
    start.norm1.running_var[0] = 0
    landscape, directions = Landscape(start, task, {"loss": examples}), [toward(start, other) for other in others]
    for place, model in zip([(1, 0), (0, 1), (0, 0)], [*others, start], strict=True):
        assert landscape.losses(directions, place)["loss"] == pytest.approx(score(task, model, examples).loss, rel=1e-5)
    assert np.isfinite(landscape.losses(directions, (1.25, -0.25))["loss"])


def test_random_directions_match_each_filter_and_spare_biases_and_norms():
    model, _ = problem("small-cnn")
    direction = filter_normalised(model, torch.Generator().manual_seed(0))
    assert set(direction) == {f"{layer}.weight" for layer in ("conv1", "conv2", "conv3", "dense", "output")}
    for name, part in direction.items():
        torch.testing.assert_close(part.flatten(1).norm(dim=1), model.get_parameter(name).flatten(1).norm(dim=1))


def test_the_model_is_bit_equal_afterwards():
    (model, examples), task = problem("small-cnn"), Classification()
    before = snapshot(model)
    directions = [unit(gradient_of(model, task, examples)), top_eigenvectors(model, task, examples)[0][1]]
    landscape = Landscape(model, task, {"loss": examples})
    assert landscape.losses(directions, [0.1, 0]) != landscape.losses(directions, [0, 0])
    assert snapshot(model) == before


def test_a_tiny_gradient_still_has_a_direction():
    assert length_of(unit({"weight": torch.full([4], 1e-30)})) == pytest.approx(1)


@pytest.mark.parametrize(("width", "tolerance"), [(2**17, 1e-4), (2**13, 0.05)])
def test_a_path_is_placed_on_the_plane(monkeypatch, width, tolerance):
    monkeypatch.setattr(trail, "_WIDTH", width)
    torch.manual_seed(0)
    start = nn.Linear(300, 100, bias=False)
    u, v, off = torch.linalg.qr(torch.randn(30_000, 3)).Q.T.reshape(3, 100, 300)

    def moved(a, b, c):
        model = copy.deepcopy(start)
        model.weight.data += a * u + b * (v + u / 2) + c * off
        return model

    path = trail.Trail(start)
    for step in range(200):
        path.visit(step, moved(step / 200, 0.3, 0.5))
    table = path.projected(200, moved(1, 0, 0), moved(0, 1, 0)).set_index("step")
    assert len(table) <= 65
    assert table.loc[100].tolist() == pytest.approx([0.5, 0.3, 0.5], abs=tolerance)
    assert table.loc[200].tolist() == pytest.approx([1, 0, 0], abs=1e-6)
