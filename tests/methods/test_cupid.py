import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from tests.networks import blobs, float64, sharpness_by_loop
from unlearn_core import hessian_diagonal, unlearn

ABLATIONS = ["none", "no-partition", "no-mask", "projection-only", "bias-only", "no-weighting"]


def paper_partition(model, inputs, labels, share):
    omega = sharpness_by_loop(model, inputs, labels, 1e-3)
    causal = omega.argsort(descending=True)[: round(share * len(labels))]
    diagonal = parameters_to_vector(hessian_diagonal(model, inputs[causal], labels[causal]).values())
    saliency = parameters_to_vector(model.parameters()).detach() ** 2 * diagonal / 2
    mask = torch.zeros(len(saliency), dtype=torch.bool)
    mask[saliency.argsort(descending=True, stable=True)[: round(len(saliency) / 2)]] = True
    return omega, causal, mask


@pytest.mark.parametrize("loss", ["cross-entropy", "distillation"])
@pytest.mark.parametrize("ablation", ABLATIONS)
def test_steps_follow_the_papers_formulas(ablation, loss):
    original, inputs, labels = blobs()
    inputs, labels = inputs[labels == 0].double(), labels[labels == 0]
    model, weights = float64(original)
    settings = {"ablation": ablation, "stop": "budget", "epochs": 4, "batch_size": 80, "weighting": "raw"}
    found = unlearn(model, (inputs, labels), settings={**settings, "learning_rate": 0.01, "loss": loss}).model
    taught = model(inputs)[:, 1:].softmax(1).detach()

    def gradient(rows):
        logs = model(inputs[rows]).log_softmax(1)
        climbed = -logs[:, 0] if loss == "cross-entropy" else (taught[rows] * logs[:, 1:]).sum(1)
        return parameters_to_vector(torch.autograd.grad(climbed.mean(), list(weights.values())))

    omega, causal, mask = paper_partition(model, inputs, labels, 1 if ablation == "no-partition" else 0.05)
    theta = parameters_to_vector(weights.values()).detach().requires_grad_()
    optimizer = torch.optim.AdamW([theta], 0.01, weight_decay=0, maximize=True)
    for _ in range(4):
        g_f, g_c = gradient(slice(None)), gradient(causal)
        g_proj = g_f.dot(g_c) / g_c.dot(g_c) * g_c
        on_causal = g_proj * (1 if ablation == "no-weighting" else omega.mean()) * (ablation != "bias-only")
        on_bias = (g_f - g_proj) * (ablation != "projection-only")
        theta.grad = on_causal + on_bias if ablation == "no-mask" else on_causal * mask + on_bias * ~mask
        optimizer.step()
        vector_to_parameters(theta.detach().clone(), weights.values())
    torch.testing.assert_close(parameters_to_vector(found.parameters()), theta, rtol=0, atol=1e-6)


@pytest.mark.parametrize("ablation", ["projection-only", "bias-only"])
def test_weights_that_an_ablation_leaves_out_stay_bit_equal_under_decay(ablation):
    model, inputs, labels = blobs()
    forget = inputs[labels == 0], labels[labels == 0]
    settings = {"ablation": ablation, "weight_decay": 0.5, "learning_rate": 0.01, "stop": "budget", "epochs": 3}
    after = unlearn(model, forget, settings=settings).model
    moved = parameters_to_vector(after.parameters()) != parameters_to_vector(model.parameters())
    mask = paper_partition(model, *forget, 0.05)[2]
    assert torch.equal(moved, mask if ablation == "projection-only" else ~mask)


def test_relative_weight_is_the_batchs_sharpness_over_the_sets():
    model, inputs, labels = blobs()
    settings = {"variant": "paper", "batch_size": 20}
    weights = unlearn(model, (inputs[labels == 0], labels[labels == 0]), settings=settings).traces["sharpness_weight"]
    assert len(set(weights[1:])) == 4  # the paper's budget is one epoch
    assert sum(weights[1:]) == pytest.approx(4)


def test_stops_at_the_first_step_where_both_parts_are_forgotten():
    model, inputs, labels = blobs()
    traces = unlearn(model, (inputs[labels == 0], labels[labels == 0]), settings={"learning_rate": 0.02}).traces
    remembered = list(map(max, traces["causal_accuracy"], traces["bias_accuracy"]))
    assert remembered[-1] <= 0.05 < min(remembered[:-1])


def test_never_learns_from_retain_data():
    model, inputs, labels = blobs()
    alone, beside = (
        unlearn(model, (inputs[:9], labels[:9]), retain, settings={"epochs": 1}, request="classes")
        for retain in (None, (inputs[9:], labels[9:]))
    )
    assert alone.traces["step"] == [0, 1]
    torch.testing.assert_close(alone.model.state_dict(), beside.model.state_dict(), rtol=0, atol=0)
