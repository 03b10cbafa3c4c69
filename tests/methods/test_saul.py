import math

import pytest
import torch
from torch import nn

from tests.methods.reference import Adam, Problem, assert_same, gradient
from unlearn_core import InputError, unlearn
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.loop import make_job, prepare, run_steps
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import Scores
from unlearn_core.spec.methods import parse_method

ALPHA, MU, RHO_R, RHO_F = 0.3, 0.5, 0.05, 0.2
SETTINGS = {"target": ALPHA, "multiplier_rate": MU, "retain_radius": RHO_R, "forget_radius": RHO_F}
CONTROLLED = ["saul", "neggrad-plus", "random-labels", "salun", "bad-teacher"]


def switched_on(method):
    return {} if method == "saul" else {"controller": True}


def saul_by_hand(problem, steps, variant, ablation):
    theta, multipliers, retain_adam, forget_adam = problem.start, [0], Adam(), Adam()
    sharp = ablation != "no-sharpness"
    for _ in range(steps):
        g_r, g_f = gradient(problem.retain_loss, theta), gradient(problem.forget_loss, theta)
        big_g_r = gradient(problem.retain_loss, theta + sharp * RHO_R * g_r / g_r.norm())
        remembering = theta - sharp * RHO_F * g_f / g_f.norm()
        big_g_f, shortfall = gradient(problem.forget_loss, remembering), ALPHA - float(problem.forget_loss(remembering))
        fixed = ablation == "fixed-multiplier"
        multiplier = 1 if fixed else max(0, multipliers[-1] + MU * shortfall)
        on = multiplier > 0 and (variant == "paper" or fixed or shortfall > 0)
        if ablation == "one-optimizer":
            theta = theta + retain_adam.change(big_g_r - on * multiplier * big_g_f)
        else:
            theta = theta + (forget_adam.change(-multiplier * big_g_f) if on else 0) + retain_adam.change(big_g_r)
        multipliers.append(multiplier)
    return theta, multipliers


@pytest.mark.parametrize("steps", [1, 25])
@pytest.mark.parametrize("variant", ["default", "paper"])
@pytest.mark.parametrize("ablation", ["none", "no-sharpness", "one-optimizer", "fixed-multiplier"])
def test_steps_follow_the_formulas(steps, variant, ablation):
    problem = Problem()
    found, traces = problem.stepped("saul", steps, variant=variant, ablation=ablation, **SETTINGS)
    expected, multipliers = saul_by_hand(problem, steps, variant, ablation)
    assert_same(found, expected)
    assert traces["multiplier"] == pytest.approx(multipliers)
    assert traces["forget_loss"][-1] == pytest.approx(float(problem.forget_loss(expected)))
    if steps > 1 and ablation != "fixed-multiplier":
        assert set(traces["forgetting"][1:]) == {0, 1}  # so both branches were compared


@pytest.mark.parametrize("method", CONTROLLED)
def test_a_switched_off_forget_optimiser_moves_nothing(method):
    """The retain inputs are zero and there is no bias, so only the forget optimiser can move the weights."""
    torch.manual_seed(0)
    model, forget = nn.Linear(4, 3, bias=False), (torch.randn(30, 4) + 3, torch.zeros(30, dtype=torch.long))
    model.weight.data[0] += 0.5
    retain = torch.zeros(30, 4), torch.ones(30, dtype=torch.long)
    settings = {"target": 0.3, "stop": "budget", "learning_rate": 0.02, **switched_on(method)}

    def after(steps):
        return unlearn(model, forget, retain, method=method, settings={**settings, "steps": steps})

    long = after(80)
    last_on = max(step for step, on in enumerate(long.traces["forgetting"]) if on)
    assert last_on < 70
    assert torch.equal(long.model.weight, after(last_on).model.weight)
    assert not torch.equal(long.model.weight, after(last_on - 1).model.weight)


def test_forgetting_resumes_when_the_retained_data_teaches_it_again():
    problem = Problem()
    problem.retain = problem.forget[0] + 1e-9, problem.forget[1]  # the very same samples would be refused
    switches = "".join(str(int(on)) for on in problem.stepped("saul", 150, target=0.1)[1]["forgetting"][1:])
    assert "10" in switches
    assert "01" in switches


def test_our_variant_overshoots_less_and_both_settle():
    ours, papers = (Problem().unlearned("saul", variant=v, learning_rate=0.01)[1] for v in ("default", "paper"))
    assert math.log(500) < max(ours["forget_loss"]) < max(papers["forget_loss"])
    assert ours["multiplier"][-1] == papers["multiplier"][-1] == 0
    assert all(ours[f"forget_loss_{a}"][-1] < ours[f"forget_loss_{b}"][-1] for a, b in (("min", "p50"), ("p50", "max")))


@pytest.mark.parametrize("goal", ["auto", "unlikely", "chance", "unseen"])
def test_a_goal_sets_the_target(goal):
    problem = Problem()
    unseen = problem.forget[0] * 0.3, problem.forget[1]
    unseen_loss = float(nn.functional.cross_entropy(problem.model(unseen[0]), unseen[1]).detach())
    target = {"unlikely": math.log(500), "chance": math.log(3)}.get(goal, unseen_loss)
    settings = {"goal": goal, "steps": 1, "multiplier_rate": 1, "ablation": "no-sharpness", "batch_size": 1000}
    traces = unlearn(
        problem.model,
        problem.forget,
        problem.retain,
        method="saul",
        settings=settings,
        validation=unseen,
        request="samples",
    ).traces
    assert traces["multiplier"][1] == pytest.approx(target - traces["forget_loss"][0])


def test_unseen_is_no_goal_for_a_class():
    with pytest.raises(InputError, match=r"method\.goal"):
        Problem().unlearned("saul", goal="unseen")


def test_serves_a_task_that_is_not_classification():
    class NextToken:
        def losses(self, model, batch):
            return nn.functional.cross_entropy(model(batch.inputs).mT, batch.labels, reduction="none").mean(1)

        def scores(self, model, batch):
            return Scores(self.losses(model, batch), (model(batch.inputs).argmax(2) != batch.labels).any(1))

        def choices(self, model, batch):
            return 8

    texts, model = torch.tensor([[0, 1, 2, 3], [4, 5, 6, 7]]), nn.Embedding(8, 8)
    model.weight.data = 5 * torch.eye(8).roll(1, 1)
    forget, retain = (Examples(lambda rows: (texts[rows, :-1], texts[rows, 1:]), torch.tensor([row])) for row in (0, 1))
    settings = parse_method({"name": "saul", "learning_rate": 0.2})
    job = make_job(model, NextToken(), settings, forget, retain, goal=Goal(), seed=0)
    result = run_steps(job, prepare(job))
    assert (result.model(texts[:, :-1]).argmax(2) == texts[:, 1:]).tolist() == [[False] * 3, [True] * 3]


@pytest.mark.parametrize("method", CONTROLLED)
def test_forget_data_at_rest_leaves_live_statistics_alone(method):
    problem, means = Problem(), []
    settings = {"target": 1e-9, "steps": 3, "stop": "budget", "batch_norm": "live", **switched_on(method)}
    for shift in (0, 1):
        forget = problem.forget[0] + shift, problem.forget[1]
        mask = {"mask_share": 1} if method == "salun" else {}
        result = unlearn(problem.model, forget, problem.retain, method=method, settings={**settings, **mask})
        means.append(result.model[1].running_mean)
    assert torch.equal(*means)
    assert not torch.equal(means[0], problem.model[1].running_mean)
