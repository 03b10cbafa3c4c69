import numpy as np
import pytest
import torch
from scipy.special import log_softmax, logsumexp
from torch import nn

from unlearn_core.continual import calibration, xder
from unlearn_core.continual.defences import Defence, Defended
from unlearn_core.continual.memory import Memory
from unlearn_core.continual.replay import Replay
from unlearn_core.continual.stream import Stream, StreamPosition
from unlearn_core.continual.training import StreamTraining
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.architectures import build_model
from unlearn_core.models.devices import CPU
from unlearn_core.spec.continual import Learning
from unlearn_core.spec.sections import RecipeSpec
from unlearn_core.spec.variants import LEARNERS, Variant

LABELS = np.repeat(np.arange(6), 40)
LIMITS = (torch.zeros(1, 1, 1), torch.ones(1, 1, 1))


@pytest.fixture(scope="module")
def stream():
    generator = torch.Generator().manual_seed(0)
    patterns, noise = torch.rand(6, 1, 8, 8, generator=generator), torch.randn(240, 1, 8, 8, generator=generator)
    examples = as_examples(((patterns[LABELS] + 0.3 * noise).clamp(0, 1), LABELS), noise, "data")
    return Stream(examples, LABELS, LIMITS, 6, np.split(np.arange(240), 3))


def trained(stream, name, architecture="linear", epochs=2, **settings):
    model = build_model(architecture, 6, (1, 8, 8), seed=0, device=CPU)
    recipe = RecipeSpec(
        optimizer="sgd", learning_rate=0.1, momentum=0.0, schedule="constant", epochs=epochs, batch_size=8
    )
    learning = Learning(**{"memory": 30, "attack_steps": 4, "threshold": 2, "epsilon": 0.05, **settings})
    training = StreamTraining(model, stream, Variant.named(name), learning, recipe, 0)
    return model, training, [training.memory.rows.copy() for _ in training.tasks()]


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters())


def step_of(stream, own, labelled=(), remembered=(), task=1):
    """The memory's slots are taken to be the first rows."""
    parts = [np.array(part, np.int64) for part in (own, labelled, remembered)]
    return StreamPosition(task, *parts, *stream.fetch(np.concatenate(parts)))


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_keeps_what_no_replay_loses(stream, learner):
    inputs, labels = stream.fetch(np.arange(160))
    kept, lost = (
        (trained(stream, name)[0](inputs).argmax(1) == labels).double().mean() for name in (learner, "no-replay")
    )
    assert kept > lost + 0.3


@pytest.mark.parametrize("defence", ["", "+at", "+trades"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_nothing_with_k_at_or_above_the_threshold_is_stored(stream, learner, defence):
    _, training, memories = trained(stream, f"{learner}{defence}+aflc+raer", epochs=1, epsilon=0.1)
    assert training.fooled.min() == 0
    assert training.fooled.max() == 4
    for rows in memories:
        assert 0 < len(rows) == len(set(rows))
        assert (training.fooled[rows] < 2).all()


def test_the_threshold_is_strict(stream):
    _, training, memories = trained(stream, "er+at+raer", memory=1000, epochs=1, epsilon=0.1, threshold=3)
    assert {2, 3} <= set(training.fooled.tolist())
    assert sorted(memories[-1]) == np.flatnonzero(training.fooled < 3).tolist()


@pytest.mark.parametrize(
    ("name", "settings", "twin"),
    [
        ("er+at+raer", {"threshold": 5}, "er+at"),
        ("der+++raer", {"threshold": 5}, "der++"),
        ("er+at+raer", {"threshold": 0}, "no-replay+at"),
        ("der++", {"memory": 0}, "no-replay"),
        ("der++", {"logit_weight": 0.0, "label_weight": 1.0}, "er"),
    ],
)
def test_a_switch_that_can_do_nothing_changes_nothing(stream, name, settings, twin):
    assert torch.equal(weights(trained(stream, name, **settings)[0]), weights(trained(stream, twin)[0]))


@pytest.mark.parametrize("name", ["er", "der++", "xder+at", "no-replay+aflc-past", "joint+trades", "er+raer"])
def test_the_settings_left_out_of_a_cache_key_have_no_effect(stream, name):
    others = {"memory": 7, "replay_size": 3, "logit_weight": 2.0, "label_weight": 2.0, "joint_factor": 2, "norm": "l2"}
    others |= {"epsilon": 0.3, "attack_steps": 1, "trades_weight": 1.0, "alpha": 1.0, "future_prior": False}
    unused = {
        key: value
        for key, value in {**others, "threshold": 0}.items()
        if key not in Learning().used_by(Variant.named(name))
    }
    assert torch.equal(*(weights(trained(stream, name, epochs=1, **changes)[0]) for changes in ({}, unused)))


def test_k_counts_the_steps_after_which_the_model_is_wrong():
    """Near the boundary the first step crosses it, and far from it none does."""
    model = nn.Sequential(nn.Flatten(), nn.Linear(1, 2))
    model[1].weight.data, model[1].bias.data = torch.tensor([[-1.0], [1.0]]), torch.tensor([0.5, -0.5])
    inputs = torch.tensor([0.9, 0.2, *[0.55] * 200]).view(-1, 1, 1, 1)
    step = StreamPosition(0, *[np.arange(0)] * 3, inputs, torch.ones(202, dtype=torch.int64))
    fooled = Defence("at", Learning(), LIMITS, torch.Generator().manual_seed(0))(model, step, count=True).fooled
    assert fooled[:2].tolist() == [0, 10]
    assert set(fooled[2:].tolist()) == {5, 6, 7, 8, 9, 10}  # from 0.45 to 0.65, in steps of 0.025


def test_calibration_is_off_at_test_time(stream):
    model, training, _ = trained(stream, "er+aflc-past")
    inputs = stream.fetch(np.arange(240))[0]
    assert np.ptp(training.offsets[-1, -1]) > 1
    assert not torch.equal(weights(model), weights(trained(stream, "er")[0]))
    assert list(model.state_dict()) == ["output.weight", "output.bias"]
    for mode in (model.eval, model.train):
        torch.testing.assert_close(mode()(inputs), inputs.flatten(1) @ model.output.weight.T + model.output.bias)


@pytest.mark.parametrize(
    ("reading", "alpha"), [("aflc", [0, 0, 0, 0]), ("aflc-past", [3.5, 3.5, 0, 0]), ("aflc-current", [0, 0, 3.5, 3.5])]
)
def test_the_offsets(reading, alpha):
    counts, task = np.array([9, 0, 40, 50, 0, 0]), np.array([0, 0, 1, 1, 2, 2])
    seen = -np.log([0.09, 0.01, 0.4, 0.5]) - alpha
    for prior, future in ((True, seen.mean()), (False, -np.log(0.01))):
        found = calibration.offsets(reading, counts, task < 1, task == 1, Learning(future_prior=prior))
        assert found == pytest.approx([*seen, future, future])


@pytest.mark.parametrize("defence", ["at", "trades"])
def test_batch_norm_learns_from_training_and_not_from_the_attack(stream, defence):
    model = trained(stream, f"xder+{defence}+raer", "small-cnn", epochs=1)[0]
    assert model.norm1.num_batches_tracked == 30 * (2 if defence == "trades" else 1)


def test_trades_adds_the_divergence_under_attack(stream):
    model, step, met = trained(stream, "er")[0], step_of(stream, range(0, 240, 10)), []
    model.register_forward_hook(lambda module, inputs, logits: met.append(logits.detach().double().numpy()))
    defended = Defence("trades", Learning(), LIMITS, torch.Generator().manual_seed(0))(model, step, count=False)
    clean, first, last = (log_softmax(logits, 1) for logits in (met[0], met[1], met[-1]))
    divergence, at_the_start = ((np.exp(clean) * (clean - it)).sum(1) for it in (last, first))
    assert defended.logits.detach().numpy() == pytest.approx(met[0])
    assert defended.penalties.detach().numpy() == pytest.approx(6 * divergence, rel=1e-3)
    assert divergence.mean() > 10 * at_the_start.mean()


def losses_problem(stream):
    rng, memory = np.random.default_rng(0), Memory(80, 6, CPU, 0)
    stored, logits = rng.normal(1, 2, (80, 6)), rng.normal(0, 2, (9, 6))
    memory.offer(np.arange(80), torch.tensor(stored, dtype=torch.float32))
    step = step_of(stream, [80, 90, 130, 150], [1, 50], [2, 3, 60])
    return memory, stored, logits, step, Defended(torch.tensor(logits, dtype=torch.float32), torch.zeros(9), None)


def test_der_plus_plus_calibrates_its_labels_and_not_its_logits(stream):
    memory, stored, logits, step, defended = losses_problem(stream)
    entropy = -log_softmax(logits - np.arange(6), 1)[np.arange(9), step.labels]
    expected = entropy[:4].mean() + 0.7 * entropy[4:6].mean() + 0.2 * ((logits[6:] - stored[[2, 3, 60]]) ** 2).mean()
    learner = Replay("der++", stream, memory, Learning(label_weight=0.7, logit_weight=0.2))
    assert float(learner.loss(None, step, defended, torch.arange(6.0))) == pytest.approx(expected, rel=1e-5)


def test_x_ders_loss_and_its_update_of_the_memory(stream):
    memory, stored, logits, step, defended = losses_problem(stream)
    true, views = logits[np.arange(9), step.labels], np.random.default_rng(1).normal(size=(12, 6))
    expected = (logsumexp(logits[:4, 2:4], 1) - true[:4]).mean() + 0.7 * (
        logsumexp(logits[4:6, :2], 1) - true[4:6]
    ).mean()
    expected += 0.2 * ((logits[6:] - stored[[2, 3, 60]]) ** 2).mean()
    past, future = logits[:4, :2].max(1) - true[:4], logits[:, 4:].max(1) - true
    expected += xder.CONSTRAINT * sum(np.maximum(gap + xder.MARGIN, 0).sum() for gap in (past, future)) / 9
    unit, labels = views[:, 4:] / np.linalg.norm(views[:, 4:], axis=1, keepdims=True), step.labels[:6].tolist() * 2
    for one in range(12):
        others = [other for other in range(12) if other != one]
        chances = log_softmax(unit[others] @ unit[one] / xder.TEMPERATURE)
        expected -= xder.PREPARATION * chances[[labels[other] == labels[one] for other in others]].mean() / 12

    model = nn.Identity()
    model.register_forward_hook(lambda *_: torch.tensor(views, dtype=torch.float32))
    learner = xder.XDer(stream, memory, Learning(label_weight=0.7, logit_weight=0.2), torch.Generator(), separates=True)
    assert float(learner.loss(model, step, defended, 0.0)) == pytest.approx(expected, rel=1e-5)
    for slot, now in zip([2, 3, 60], logits[6:, 2:4], strict=True):
        ceiling = max(0, xder.ATTENUATION * stored[slot, LABELS[slot]])
        stored[slot, 2:4] = now * (ceiling / now.max() if now.max() > ceiling else 1)
    assert memory.logits.numpy() == pytest.approx(stored, abs=1e-5)
