"""Each rival against its paper's formula, worked in float64."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.methods.reference import Adam, Problem, assert_same, gradient
from tests.networks import make, snapshot
from tests.support import METHODS
from unlearn_core import InputError, unlearn
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.job import TrainingSetup
from unlearn_core.methods.loop import make_job, prepare, run_steps
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.task import Classification
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import parse_method, registered_methods

STEPS = 4
STANDALONE = [name for name in METHODS if "recipe" not in registered_methods()[name].needs]


def kl(teacher, student):
    return (torch.xlogy(teacher, teacher) - teacher * student.log_softmax(1)).sum(1)


def delete(p, theta, step):
    teacher = p.logits(p.start, p.forget[0]).softmax(1) * torch.tensor([0, 1, 1])
    return kl(teacher / teacher.sum(1, keepdim=True), p.logits(theta, p.forget[0])).mean()


def boundary_shrink(p, theta, step):
    inputs, labels = p.forget
    signs = gradient(lambda x: functional.cross_entropy(p.logits(p.start, x), labels), inputs).sign()
    across = 1 + p.logits(p.start, inputs + 0.1 * (inputs.max() - inputs.min()) * signs)[:, 1:].argmax(1)
    return functional.cross_entropy(p.logits(theta, inputs), across)


def scrub(p, theta, step):
    inputs, labels = p.forget if step < 2 else p.retain
    taught, logits = p.logits(p.start, inputs), p.logits(theta, inputs)
    disagreement, losses = 16 * kl((taught / 4).softmax(1), logits / 4), functional.cross_entropy(logits, labels)
    return [-losses, -disagreement.mean()][step] if step < 2 else 0.001 * disagreement.mean() + losses


OBJECTIVES = {
    "gradient-ascent": (lambda p, theta, step: -p.forget_loss(theta), {}),
    "finetune": (lambda p, theta, step: p.retain_loss(theta), {}),
    "neggrad-plus": (lambda p, theta, step: 0.95 * p.retain_loss(theta) - 0.05 * p.forget_loss(theta), {}),
    "l1-sparse": (lambda p, theta, step: p.retain_loss(theta) + 5e-4 * (1 - step / STEPS) * theta.abs().sum(), {}),
    "delete": (delete, {}),
    "boundary-shrink": (boundary_shrink, {}),
    "scrub": (scrub, {"turn_steps": 2}),
}


@pytest.mark.parametrize("method", OBJECTIVES)
def test_descends_its_objective(method):
    problem, (objective, settings), adam = Problem(), OBJECTIVES[method], Adam()
    theta = problem.start
    for step in range(STEPS):
        theta = theta + adam.change(gradient(lambda at, step=step: objective(problem, at, step), theta))
    assert_same(problem.stepped(method, STEPS, **settings)[0], theta)


def test_boundary_expand_trains_a_wider_network_and_drops_the_output():
    problem = Problem()
    wide = nn.Sequential(*problem.model[:3], nn.Linear(24, 4).double())
    found = problem.stepped("boundary-expand", STEPS)[0]
    wide[3].load_state_dict({k: torch.cat([v, 0 * v[:1]]) for k, v in problem.model[3].state_dict().items()})
    optimizer = torch.optim.Adam(wide.parameters(), 0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        functional.cross_entropy(wide(problem.forget[0]), problem.forget[1] + 3).backward()
        optimizer.step()
    assert_same(found, torch.cat([w.flatten() for w in (*wide[:3].parameters(), wide[3].weight[:3], wide[3].bias[:3])]))


def sample_gradients(problem, data):
    return torch.autograd.functional.jacobian(
        lambda theta: functional.cross_entropy(problem.logits(theta, data[0]), data[1], reduction="none"), problem.start
    )


def test_influence_matches_a_dense_solve():
    problem = Problem()
    of_forget, of_retain = sample_gradients(problem, problem.forget), sample_gradients(problem, problem.retain)
    fisher = of_retain.T @ of_retain / len(of_retain) + 0.001 * torch.eye(len(problem.start))
    step = 2 * torch.linalg.solve(fisher, (of_forget.mean(0) - of_retain.mean(0)) / 3)
    found = problem.unlearned("influence", scale=2, damping=0.001, iterations=200)[0]
    torch.testing.assert_close(found - problem.start, step, rtol=1e-3, atol=1e-5)


def test_ssd_dampens_the_weights_that_the_forget_set_owns():
    problem = Problem()
    of_forget, of_retain = sample_gradients(problem, problem.forget), sample_gradients(problem, problem.retain)
    i_f, i_all = of_forget.square().mean(0), torch.cat([of_forget, of_retain]).square().mean(0)
    chosen = i_f > 2 * i_all
    assert 0 < chosen.sum() < len(chosen)
    expected = torch.where(chosen, problem.start * (0.5 * i_all / i_f).clamp(max=1), problem.start)
    assert_same(problem.unlearned("ssd", selection=2, dampening=0.5, importance="sample")[0], expected)


@pytest.mark.parametrize("controller", [False, True])
def test_the_weights_that_salun_leaves_out_stay_bit_equal_under_decay(controller):
    problem = Problem()
    moved = problem.stepped("salun", STEPS, weight_decay=0.5, controller=controller)[0] != problem.start
    size = gradient(problem.forget_loss, problem.start).abs()
    assert moved.sum() == round(len(size) / 2)
    assert size[moved].min() >= size[~moved].max()


def test_random_labels_spread_over_the_wrong_classes():
    problem = Problem()
    theta = problem.stepped("random-labels", 150)[0]
    assert problem.logits(theta, problem.forget[0]).softmax(1).mean(0).tolist() == pytest.approx([0, 0.5, 0.5], abs=0.1)
    assert problem.retain_loss(theta) < 0.2


def test_bad_teacher_ends_near_guessing_on_the_forget_set_alone():
    problem = Problem()
    theta = problem.stepped("bad-teacher", 150)[0]
    assert 1 < problem.forget_loss(theta) < 2.5
    assert problem.retain_loss(theta) < 0.1


def test_the_controls_change_one_bias_and_nothing():
    problem = Problem()
    hidden, traces = problem.unlearned("head-only")
    assert (hidden != problem.start).nonzero().tolist() == [[len(hidden) - 3]]
    assert traces["forget_accuracy"][-1] == 0
    assert torch.equal(problem.unlearned("none")[0], problem.start)


@pytest.mark.parametrize("network", ["partly frozen", "unused layer", "attention"])
@pytest.mark.parametrize("method", STANDALONE)
def test_takes_unusual_networks_and_leaves_them_alone(method, network):
    model, inputs, labels = make(network)
    before, fields = snapshot(model), registered_methods()[method].model_fields
    brief = {"steps": 2, "stop": "budget", "scale": 1, "selection": 1} | ({"share": 0.5} if method == "potion" else {})
    settings = {key: value for key, value in brief.items() if key in fields}
    forget, retain = ((inputs[rows], labels[rows]) for rows in (labels == 0, labels != 0))
    after = unlearn(model, forget, retain, method=method, settings=settings).model
    assert snapshot(model) == before
    assert (snapshot(after)[0] == before[0]) == (method == "none")


@pytest.mark.parametrize(
    ("method", "given", "words"),
    [
        ("finetune", [], "needs retained data"),
        ("retrain", ["retain"], "training recipe"),
        ("head-only", ["validation"], "whole classes"),
    ],
)
def test_a_method_says_what_it_lacks(method, given, words):
    problem = Problem()
    with pytest.raises(InputError, match=words):
        unlearn(problem.model, problem.forget, method=method, **dict.fromkeys(given, problem.retain))


def test_msg_draws_the_least_contested_weights_afresh_and_holds_back_the_others():
    problem = Problem()
    problem.retain = tuple(part[: len(problem.forget[1])] for part in problem.retain)
    settings = {"optimizer": "sgd", "weight_decay": 0, "batch_norm": "frozen", "steps": 1, "batch_size": 1000}
    drawn = problem.unlearned("msg", **settings, learning_rate=1e-30)[0]
    contest = gradient(lambda theta: problem.retain_loss(theta) - problem.forget_loss(theta), problem.start).abs()
    is_drawn, scales, weights = (drawn - problem.start).abs() > 1e-12, [], list(problem.model.parameters())
    sizes = [weight.numel() for weight in weights]
    for weight, chosen, own in zip(weights, is_drawn.split(sizes), contest.split(sizes), strict=True):
        assert chosen.sum() == (round(0.3 * len(own)) if weight.ndim == 2 else 0)
        assert weight.ndim == 1 or own[chosen].max() <= own[~chosen].min()
        scales.append(torch.where(chosen | (weight.ndim == 1), 1.0, 0.1).double())
    expected = drawn - 0.01 * torch.cat(scales) * gradient(problem.retain_loss, drawn)
    assert_same(problem.unlearned("msg", **settings, learning_rate=0.01)[0], expected)


def test_transpose_turns_each_square_kernel():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Conv2d(2, 2, (1, 2)), nn.Flatten(), nn.Linear(4, 2))
    data = [(torch.randn(4, 1, 4, 4), torch.full((4,), label)) for label in (0, 1)]
    done = unlearn(model, *data, method="transpose", settings={"learning_rate": 1e-12})
    assert len(done.traces["step"]) == 1 + 3 and done.warnings == []
    torch.testing.assert_close(done.model.state_dict(), {**model.state_dict(), "0.weight": model[0].weight.mT})


def test_shrink_and_perturb_mixes_the_original_with_a_fresh_network():
    problem = Problem()
    fresh, mixed = (
        problem.unlearned("shrink-perturb", steps=1, learning_rate=1e-12, **shares)[0]
        for shares in ({"shrink": 0, "perturb": 1}, {})
    )
    assert (fresh - problem.start).abs().mean() > 0.05
    assert_same(mixed, 0.3 * problem.start + 0.7 * fresh)


def test_a_short_retraining_takes_its_share_of_the_recipes_steps():
    problem, recipe = Problem(), {"epochs": 80, "batch_size": 1000, "learning_rate": 0.02}
    done = unlearn(problem.model, problem.forget, problem.retain, method="short-retrain", recipe=recipe)
    assert (done.traces["updates"][-1], done.exact, done.forgotten) == (40, True, True)


@pytest.mark.parametrize("method", ["random-labels", "salun"])
def test_in_turn_an_epoch_is_all_forgotten_and_then_all_retained_batches_with_augmentation(method):
    problem, seen = Problem(), []

    def augment(inputs, recipe, generator):
        seen.append(inputs)
        return inputs

    settings = {"name": method, "batches": "in-turn", "augment": True, "epochs": 2, "batch_size": 16, "stop": "budget"}
    data = [as_examples(part, problem.start, "data") for part in (problem.forget, problem.retain)]
    job = make_job(
        problem.model,
        Classification(),
        parse_method(settings),
        *data,
        goal=Goal(),
        seed=0,
        training_setup=TrainingSetup(augment=augment),
    )
    steps = len(run_steps(job, prepare(job)).traces["step"]) - 1
    assert steps == 2 * sum(part.batch_count(16) for part in data)
    parts = torch.cat(seen[-steps:]).split([len(part) for part in data] * 2)
    for part, (inputs, _) in zip(parts, [problem.forget, problem.retain] * 2, strict=True):
        assert torch.equal(part[:, 0].sort().values, inputs[:, 0].sort().values)


def test_the_standard_preset_gives_salun_its_published_steps():
    methods = {each.name: each for each in load_spec("cifar10-standard").compare.methods}
    for name in ("salun", "random-labels"):
        assert (methods[name].budget(4_500, 40_500), methods[name].augment) == (1_770, True)
