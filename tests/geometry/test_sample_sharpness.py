from functools import partial

import pytest
import timm
import torch
from torch import nn

from tests.networks import NETWORKS, Wired, blobs, exact_loss, fitted, float64, make, sharpness_by_loop, snapshot
from unlearn_core import InputError, sharpness
from unlearn_core.geometry.sample_gradients import planned
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.architectures import build_model
from unlearn_core.models.modes import inspected


def assert_exact(model, inputs, labels, eta):
    expected = sharpness_by_loop(model, inputs, labels, eta)
    torch.testing.assert_close(sharpness(model, inputs, labels, eta=eta), expected, rtol=2e-3, atol=0)
    return expected


@pytest.mark.parametrize("eta", [1e-3, 0.02])
@pytest.mark.parametrize("name", NETWORKS)
def test_matches_a_float64_loop(name, eta):
    assert_exact(*make(name), eta)


@pytest.mark.parametrize("name", NETWORKS)
def test_samples_go_together_through_exactly_the_networks_that_allow_it(name):
    model, inputs, labels = make(name)
    with inspected(model) as copy:
        size = planned(copy, as_examples((inputs, labels), inputs, "inputs"))
    assert (size is not None) == NETWORKS[name][2]


@pytest.mark.parametrize("eta", [1e-3, 0.02])
def test_confident_samples_keep_their_precision(eta):
    model, inputs, labels = blobs()
    with torch.no_grad():
        model[-1].weight *= 8
    assert assert_exact(model, inputs, labels, eta).min() < 1e-30


def test_large_logits_that_barely_move_keep_their_precision():
    model, inputs, labels = make("dense")
    with torch.no_grad():
        model[-1].bias += 3000
    assert_exact(model, inputs, labels, 1e-3)


@pytest.mark.parametrize("eta", [1e-3, 0.02])
def test_resnet(eta):
    torch.manual_seed(0)
    model = build_model("resnet18", 3, (3, 32, 32), seed=0, device=torch.device("cpu"))
    assert_exact(model, torch.randn(4, 3, 32, 32), torch.tensor([0, 1, 2, 0]), eta)


def test_token_inputs():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(8, 3))
    tokens, labels = torch.randint(9, (5, 2)), torch.randint(3, (5,))
    # The same function of the same weights, with the lookup written as a product.
    twin = nn.Sequential(nn.Linear(9, 4, bias=False), nn.Flatten(), model[2])
    twin[0].weight.data = model[0].weight.data.T
    expected = sharpness_by_loop(twin, nn.functional.one_hot(tokens, 9), labels, 1e-3)
    torch.testing.assert_close(sharpness(model, tokens, labels), expected, rtol=2e-3, atol=0)


@pytest.mark.parametrize("name", ["small-cnn", "in-place", "partly frozen", "tied weights"])
def test_changes_neither_the_model_nor_the_inputs(name):
    model, inputs, labels = make(name)
    before = snapshot(model), inputs.tolist()
    sharpness(model, inputs, labels)
    assert (snapshot(model), inputs.tolist()) == before


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_context_does_not_matter(context):
    model, inputs, labels = make("small-cnn")
    expected = sharpness(model, inputs, labels)
    with context():
        assert torch.equal(sharpness(model.requires_grad_(False), inputs, labels), expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m, x, y: (m, x, y[:-1]), "labels of shape"),
        (lambda m, x, y: (m, x, y + 5), "from 0 to 2"),
        (lambda m, x, y: (m, x, y + 0.5), "whole class number"),
        (lambda m, x, y: (m, x[:, :2], y), "cannot take"),
        (lambda m, x, y: (m, x * torch.nan, y), "NaN"),
        (lambda m, x, y: (m, x[:0], y[:0]), "no examples"),
        (lambda m, x, y: (m.state_dict(), x, y), "torch.nn.Module"),
    ],
)
def test_bad_input_names_its_cause(change, words):
    with pytest.raises(InputError, match=words):
        sharpness(*change(*make("dense")))


@pytest.mark.parametrize("name", NETWORKS)
def test_first_order_matches_its_formula_and_nears_the_exact_value(name):
    model, inputs, labels = make(name)
    precise, weights = float64(model)
    expected = []
    for x, label in zip(inputs.double().split(1), labels, strict=True):
        margin = exact_loss(precise(x.clone()), label).expm1().log()
        gradient = torch.autograd.grad(margin, list(weights.values()), materialize_grads=True)
        rise = 0.02 * torch.cat([part.flatten() for part in gradient]).norm()
        expected.append((nn.functional.softplus(margin + rise) - nn.functional.softplus(margin)).detach())
    estimate = partial(sharpness, model, inputs, labels, estimator="first-order")
    torch.testing.assert_close(estimate(eta=0.02), torch.stack(expected), rtol=1e-4, atol=0)
    torch.testing.assert_close(estimate(eta=1e-6), sharpness_by_loop(model, inputs, labels, 1e-6), rtol=1e-3, atol=0)


def test_suggests_the_nearest_estimator():
    with pytest.raises(InputError, match="Did you mean 'first-order'"):
        sharpness(*make("dense"), estimator="first order")


def test_a_layer_whose_input_is_overwritten_later_gets_no_rule():
    model = Wired(lambda m, x: m.b(x.add_(m.a(x))), a=nn.Linear(6, 6), b=nn.Linear(6, 3))
    _, inputs, labels = make("dense")
    with inspected(model) as copy:
        assert planned(copy, as_examples((inputs, labels), inputs, "inputs")) is None


def mapped_names(model, inputs, labels):
    with inspected(model) as copy:
        plan, _ = planned(copy, as_examples((inputs, labels), inputs, "inputs"))
    return {plan.names[weight] for weight in plan.mapped}


@pytest.mark.parametrize(
    ("name", "mapped"),
    [
        ("class token", {"s"}),
        ("embeddings", set()),
        ("depthwise", set()),
        ("subclassed norms", {"2.weight", "2.bias"}),
        ("padded attention", set()),
        ("causal attention, positions first", set()),
        ("windows", {"n.weight", "n.bias"}),
        ("called twice", {"a.weight", "a.bias"}),
    ],
)
def test_only_weights_without_a_rule_are_copied_for_each_sample(name, mapped):
    assert mapped_names(*make(name)) == mapped


READS = {
    "detached": (lambda m, x: x @ m.a.weight.detach(), {"a.weight", "a.bias"}),
    "with gradients off": (lambda m, x: x / torch.no_grad(lambda: m.a.weight.norm(dim=1))(), {"a.weight", "a.bias"}),
    "outside its scope": (lambda m, x: x * m.c.s.detach(), set()),
    "for its type and shape": (
        lambda m, x: x.to(m.a.weight).type_as(m.a.bias) + m.a.weight.new_ones(m.a.weight.size(0)),
        set(),
    ),
    "as data": (lambda m, x: x @ m.a.weight.data, None),
    "as an array": (lambda m, x: x * float(m.a.bias.numpy(force=True).max()), None),
    "in a list": (lambda m, x: x * torch.no_grad(lambda: torch.stack(tensors=[m.a.bias]))(), {"a.weight", "a.bias"}),
    "as numbers": (lambda m, x: x * max(m.a.bias.tolist()), None),
}


@pytest.mark.parametrize("how", READS)
def test_a_weight_also_moves_where_it_is_read_without_a_gradient(how):
    (read, mapped), (_, inputs, labels) = READS[how], make("dense")
    scaled = Wired(lambda m, x: x * m.s, s=nn.Parameter(torch.ones(6)))
    model = Wired(lambda m, x: m.b(read(m, m.c(m.a(x)).tanh())), a=nn.Linear(6, 6), b=nn.Linear(6, 3), c=scaled)
    assert_exact(model, inputs, labels, 0.02)
    if mapped is not None:  # `vmap` cannot follow the others, so they go one by one
        assert mapped_names(model, inputs, labels) == mapped | {"c.s"}


def test_so_it_does_in_a_branch_that_the_first_samples_do_not_take():
    _, inputs, labels = make("dense")
    inputs[:, 0], inputs[-1, 0] = 0, 1

    def forward(m, x):
        hidden = m.a(x).tanh()
        return m.b(hidden + x[:, :1] * (hidden @ m.a.weight.detach()) if x[:, 0].any() else hidden)

    assert_exact(Wired(forward, a=nn.Linear(6, 6), b=nn.Linear(6, 3)), inputs, labels, 0.02)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_tiny_patch16_224", {"img_size": 32, "depth": 2, "init_values": 0.5}),
        ("convnext_atto", {"depths": (1, 1, 1, 1), "ls_init_value": 0.5}),
        ("mobilenetv3_small_050", {}),
        ("swin_tiny_patch4_window7_224", {"img_size": 32, "window_size": 2, "depths": (2, 1), "num_heads": (3, 6)}),
    ],
)
def test_published_networks_go_in_batches(name, options):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=3, **options)
    inputs, labels = torch.randn(5, 3, 32, 32), torch.arange(5) % 3
    fitted(model, inputs, labels, steps=2, rate=1e-4)
    weights = dict(model.named_parameters())
    assert sum(weights[each].numel() for each in mapped_names(model, inputs, labels)) < 0.1 * sum(
        each.numel() for each in weights.values()
    )
    assert_exact(model, inputs, labels, 1e-3)


def test_a_kernel_as_wide_as_its_input_needs_no_product_of_all_pixels():
    """That product would take 230 GB."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 16, (3, 30_000)), nn.Flatten(), nn.Linear(96, 3))
    assert_exact(model, torch.randn(2, 1, 8, 30_000), torch.tensor([0, 1]), 1e-3)


def test_a_module_with_two_names_keeps_its_weights_in_the_loop():
    model, inputs, labels = make("recurrent")
    expected = sharpness_by_loop(model, inputs, labels, 0.02)
    model.alias = model.b
    torch.testing.assert_close(sharpness(model, inputs, labels, eta=0.02), expected, rtol=2e-3, atol=0)


def test_a_feature_that_a_hook_carries_out_of_a_scope_falls_back_to_the_loop():
    _, inputs, labels = make("dense")
    scaled = Wired(lambda m, x: m.a(x * m.s), a=nn.Linear(6, 6), s=nn.Parameter(torch.ones(6)))
    model, seen = Wired(lambda m, x: m.b(m.a(x).tanh() + seen[-1]), a=scaled, b=nn.Linear(6, 3)), []
    scaled.a.register_forward_hook(lambda layer, given, output: seen.append(output))
    assert_exact(model, inputs, labels, 1e-3)
