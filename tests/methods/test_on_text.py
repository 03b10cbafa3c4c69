"""Each method's step against its formula, written out for one example at a time in float64."""

import copy
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid, softplus

from tests.texts import PAIRS
from unlearn_core.data.text.corpus import Text
from unlearn_core.methods import altpo, idk_dpo, loops
from unlearn_core.methods.auto_text import longest_sure_run, token_targets, without_recital
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.loop import make_job, prepare, run_steps
from unlearn_core.models.architectures import load_weights, weights_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.language.encoding import Encoded, examples_of
from unlearn_core.models.language.inference import Teaching, continued, read
from unlearn_core.models.language.loading import Loader
from unlearn_core.spec.language import LanguageSpec
from unlearn_core.spec.methods import methods_for, parse_method

RATE, STEPS = 0.01, 2  # at the first step, the terms that look at the original have nothing to see
TEXTS = [Text("", pair["question"], pair["answer"] * (1 + at % 3)) for at, pair in enumerate(PAIRS[:6])]


@cache
def loader_of(folder, **language):
    return Loader(LanguageSpec(model=folder, micro_batch=2, **language), 100)


def unlearned(folder, settings, device=CPU, **language):
    loader = loader_of(folder, **language)
    model, encoded = loader.load(folder, 0, device), loader.codec.encode(TEXTS)
    model = model if language else model.double()
    forget, retain = (examples_of(part, device) for part in (encoded[:3], encoded[3:]))
    task, goal = Teaching(loader.codec), Goal(True, 8.0 if settings["name"] == "auto" else 50.0)
    job = make_job(model, task, parse_method(settings), forget, retain, goal=goal, seed=0)
    return model, run_steps(job, prepare(job)), encoded, loader.codec


def outputs(model, each):
    """At the positions that predict the answer: log-probabilities, those of its tokens, and block 1's output."""
    tokens, rows = torch.tensor(each.tokens), slice(each.start - 1, -1)
    found = model(tokens[None], output_hidden_states=True)
    log_p = found.logits[0, rows].log_softmax(1)
    return log_p, log_p.gather(1, tokens[each.start :, None]), found.hidden_states[2][0, rows]


def retain_loss(now, before):
    return -now[1].mean()


FORMULAS = {
    "gradient-difference": ({}, lambda now, before: now[1].mean(), retain_loss),
    "kl": ({}, lambda now, before: now[1].mean(), lambda now, was: (was[0].exp() * (was[0] - now[0])).sum(1).mean()),
    "npo": ({"beta": 0.5}, lambda now, before: 4 * softplus(0.5 * (now[1] - before[1]).sum()), retain_loss),
    "simnpo": (
        {"beta": 0.5, "margin": 1.0},
        lambda now, _: 0.1375 * 4 * softplus(0.5 * now[1].mean() + 1),
        retain_loss,
    ),
    "rmu": ({"layer": 1, "steering": 5.0, "moved_layers": 1}, None, lambda now, was: (now[2] - was[2]).square().mean()),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_steps_follow_the_formula(tiny_llama, name):
    own, forget_term, retain_term = FORMULAS[name]
    settings = {"name": name, "optimizer": "sgd", "learning_rate": RATE, "steps": STEPS, "retain_weight": 3.0, **own}
    original, result, encoded, _ = unlearned(tiny_llama, settings)
    plain = copy.deepcopy(original.inner)
    if name == "rmu":
        generator = torch.Generator().manual_seed(0)
        direction = torch.rand(32, generator=generator).double()

        def forget_term(now, before):
            return (now[2] - 5 * direction / direction.norm()).square().mean()

    moving = plain.model.layers[1] if name == "rmu" else plain
    optimizer = torch.optim.SGD(moving.parameters(), RATE, momentum=0.9)
    for _ in range(STEPS):
        optimizer.zero_grad()
        for at, each in enumerate(encoded):
            with torch.no_grad():
                before = outputs(original.inner, each)
            now = outputs(plain, each)
            (forget_term(now, before) / 3 if at < 3 else retain_term(now, before)).backward()
        optimizer.step()
    torch.testing.assert_close(result.model.state_dict(), plain.state_dict(), atol=1e-6, rtol=0)
    assert max((plain.state_dict()[key] - value).abs().max() for key, value in original.state_dict().items()) > 1e-3
    assert all(weight.requires_grad for weight in result.model.parameters())


@pytest.mark.parametrize("name", ["idk-dpo", "altpo"])
def test_a_preference_follows_the_formula(tiny_llama, name, monkeypatch):
    other = loader_of(tiny_llama).codec.encode([text._replace(answer="It is odd.") for text in TEXTS[:3]])
    monkeypatch.setattr(idk_dpo, "REFUSALS", ["It is odd."])
    monkeypatch.setattr(altpo, "false_answers", lambda job: ([each] for each in other))
    settings = {"name": name, "optimizer": "sgd", "learning_rate": RATE, "steps": STEPS, "beta": 0.5}
    original, result, encoded, _ = unlearned(tiny_llama, settings)
    plain = copy.deepcopy(original.inner)
    optimizer = torch.optim.SGD(plain.parameters(), RATE, momentum=0.9)

    def log_ratio(each):
        return (outputs(plain, each)[1] - outputs(original.inner, each)[1].detach()).sum()

    for _ in range(STEPS):
        optimizer.zero_grad()
        for true, preferred, kept in zip(encoded[:3], other, encoded[3:], strict=True):
            preference = -4 * logsigmoid(0.5 * (log_ratio(preferred) - log_ratio(true)))
            ((preference - outputs(plain, kept)[1].mean()) / 3).backward()
        optimizer.step()
    torch.testing.assert_close(result.model.state_dict(), plain.state_dict(), atol=1e-6, rtol=0)


def test_targets_have_the_losses_of_unseen_text_and_lower_none():
    rng = np.random.default_rng(0)
    unseen = [rng.exponential(mean, 200) for mean in rng.uniform(2, 4, 50)]
    own = [rng.exponential(0.01, 200) for _ in range(20)] + [np.full(5, 30.0)]
    *raised, past = token_targets(own, unseen, aim := np.mean(unseen))
    assert past == pytest.approx(own[-1])
    assert np.mean(raised) == pytest.approx(aim, rel=0.03)
    quantiles = [0.1, 0.5, 0.9]
    assert np.quantile(raised, quantiles) == pytest.approx(np.quantile(unseen, quantiles), rel=0.1)
    assert all((each.argsort() == before.argsort()).all() for each, before in zip(raised, own, strict=False))


@pytest.mark.parametrize("longest", [0, 3, 6])
def test_the_best_known_stretch_gets_no_longer_a_run_of_sure_tokens_than_unseen_text_has(longest):
    rng = np.random.default_rng(longest)
    own = rng.exponential(0.01, 64) * np.r_[np.ones(20), np.full(20, 1e-3), np.ones(24)]
    (ranked,) = token_targets([own], [rng.exponential(2, 64) for _ in range(20)], 2)
    broken = without_recital(ranked, own, longest)
    assert longest_sure_run(np.array([0, 0, 3, 0, 0, 0])) == 3
    assert longest_sure_run(broken) <= longest < longest_sure_run(ranked)
    assert broken.mean() == pytest.approx(ranked.mean(), rel=1e-3)
    assert without_recital(ranked, own, 64) is ranked


def test_suppress_changes_no_weight_and_its_filter_is_kept_with_them(tiny_llama):
    original, result, encoded, codec = unlearned(tiny_llama, {"name": "suppress"})
    torch.testing.assert_close(result.model.inner.state_dict(), original.inner.state_dict(), atol=0, rtol=0)
    reloaded = load_weights(copy.deepcopy(original), weights_of(result.model))
    before, after = (np.array([each.losses.max() for each in read(own, encoded)]) for own in (original, reloaded))
    assert (after[:3] > before[:3] + 20).all()
    for answer in continued(reloaded, codec, [each.prompt for each in encoded], 6):
        assert read(reloaded, [answer])[0].is_exact


@pytest.mark.parametrize("name", ["saul", *FORMULAS])
def test_the_controller_forgets_only_below_its_target(tiny_llama, name):
    switch = {} if name == "saul" else {"controller": True}
    for target, forgetting in ((50.0, 1), (0.1, 0)):
        settings = {"name": name, **switch, "target": target, "steps": 2, "stop": "budget"}
        result = unlearned(tiny_llama, settings, lora_rank=2, checkpointing=True)[1]
        assert result.traces["forgetting"] == [0, forgetting, forgetting]
        assert (result.traces["multiplier"][-1] > 0) == forgetting


def test_an_example_past_the_cap_counts_as_the_cap(tiny_llama):
    settings = {"name": "saul", "target": 1.0, "loss_cap": 1.5, "steps": 1, "stop": "budget"}
    fixed = {**settings, "ablation": "fixed-multiplier"}
    resting, capped, free = (
        unlearned(tiny_llama, each)[1].model.state_dict() for each in (settings, fixed, {**fixed, "loss_cap": None})
    )
    torch.testing.assert_close(capped, resting)
    assert any(not torch.allclose(free[key], resting[key]) for key in free)


@pytest.mark.parametrize("device", ["meta default", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_no_tensor_is_misplaced(tiny_llama, device):
    for name, method in methods_for("text").items():
        if "recipe" in method.needs:  # it takes a whole run
            continue
        settings = {"name": name, **({"steps": 1} if "steps" in method.model_fields else {})}
        on_cpu = unlearned(tiny_llama, settings, lora_rank=2)[1]
        with torch.device("cpu" if device == "cuda" else "meta"):
            _, result, _, codec = unlearned(
                tiny_llama, settings, torch.device("cuda") if device == "cuda" else CPU, lora_rank=2
            )
        # A card samples other false answers, and rounding moves the rate that `auto` finds.
        steps = 1 if device == "cuda" and name in ("altpo", "auto") else None
        assert result.traces["forget_loss"][:steps] == pytest.approx(on_cpu.traces["forget_loss"][:steps], abs=1e-2)
    assert continued(result.model, codec, [[0, 9]], 3) == continued(on_cpu.model, codec, [[0, 9]], 3)


def test_repeats_are_the_answers_tokens_that_end_an_earlier_run_of_four():
    text = Encoded([1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 9, 2, 3, 4], start=8)
    assert [at for at, is_repeat in enumerate(loops.repeats(text)) if is_repeat] == [8, 9]


def test_unlikelihood_follows_its_formula_and_ends_a_loop(tiny_llama):
    loader, generator = loader_of(tiny_llama), torch.Generator().manual_seed(0)
    model, text = loader.load(tiny_llama, 0, CPU), Encoded([5, 6, 7] * 12, 1)
    optimizer, tokens = torch.optim.Adam(model.parameters(), 0.01), torch.tensor([text.tokens])
    for _ in range(40):
        optimizer.zero_grad()
        model.inner(tokens, labels=tokens).loss.backward()
        optimizer.step()
    assert loops.find_loops(model, loader.codec, [], generator) == []
    loop, *_ = loops.find_loops(model, loader.codec, [text], generator)
    _, log_p, _ = outputs(copy.deepcopy(model.inner).double(), Encoded(loop.tokens, 1))
    expected = -torch.log1p(-log_p[loop.repeats[1:]].exp()).mean()
    assert loops.unlikelihood(model, loop).item() == pytest.approx(expected.item(), rel=1e-3)
    for _ in range(40):
        optimizer.zero_grad()
        loops.unlikelihood(model, loop).backward()
        optimizer.step()
    assert continued(model, loader.codec, [text.tokens[:9]], 9)[0].answer != text.tokens[:9]


def test_auto_ends_at_the_same_loss_through_lora(tiny_llama):
    whole, adapted = (unlearned(tiny_llama, {"name": "auto"}, **each)[1] for each in ({}, {"lora_rank": 4}))
    assert adapted.traces["forget_loss"][0] < 7 and adapted.traces["forget_loss"][-1] > 8
    assert adapted.traces["forget_loss"][-1] == pytest.approx(whole.traces["forget_loss"][-1], rel=0.1)
    assert adapted.warnings == []
