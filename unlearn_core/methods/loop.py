"""What all methods share: the model's copy and mode, the traces, the budget and the guard against divergence."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import cast

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from unlearn_core.errors import RunError
from unlearn_core.methods.constraint import target_of
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.job import Job, Notes, Preparation, Stage, TrainingSetup
from unlearn_core.methods.restarting import ROUNDS
from unlearn_core.methods.watch import Watch
from unlearn_core.models.devices import CPU, clock, seeded
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import differentiable, modes_restored, working_copy
from unlearn_core.models.pruning import apply_masks
from unlearn_core.models.task import Task
from unlearn_core.models.training import is_finite
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.method_settings import (
    ConstraintSettings,
    DescentSettings,
    MethodSettings,
    RepairSettings,
    SearchSettings,
    StoppingSettings,
)
from unlearn_core.spec.plugins import PluginSettings
from unlearn_core.stages import Arrays

Traces = dict[str, list[float | None]]
# Given the model and a step's traces, may add to them. The method never sees it, and it is not timed.
Observer = Callable[[nn.Module, Mapping[str, float]], Mapping[str, float]]


@dataclass(frozen=True)
class Stepped:
    model: nn.Module
    traces: Traces
    warnings: list[str]
    seconds: float
    shortfall: str | None  # in what way the data is not forgotten, by the stop rule's measure if there is one
    notes: Notes


def make_job(
    original: nn.Module,
    task: Task,
    settings: MethodSettings,
    forget: Examples,
    retain: Examples | None,
    *,
    goal: Goal,
    seed: int,
    validation: Examples | None = None,
    training_setup: TrainingSetup | None = None,
    retrain: Callable[[int], Arrays] | None = None,
    read_checkpoint: Callable[[str], Arrays] | None = None,
    stage: Stage = lambda name, inputs, compute: compute(),
    monitor: Monitor = SILENT,
) -> Job[MethodSettings]:
    """Withholds what the method has not declared. The caller has passed `check_method`."""
    nothing = Examples(forget.fetch, forget.rows[:0])
    if retain is None or "retain" not in settings.needs:
        retain = validation = nothing
    retrain = retrain if "recipe" in settings.needs else None
    reader = read_checkpoint if "checkpoint" in settings.needs else None
    generator = torch.Generator(CPU).manual_seed(seed)
    return Job(
        working_copy(original),
        task,
        settings,
        forget,
        retain,
        validation or nothing,
        training_setup or TrainingSetup(),
        retrain,
        reader,
        goal,
        seed,
        generator,
        stage,
        monitor,
    )


def prepare(job: Job[MethodSettings]) -> Preparation:
    method = _module(job.settings)
    with differentiable(job.model):
        return method.prepare(job) if hasattr(method, "prepare") else Preparation()


def controller_target(job: Job[MethodSettings]) -> float | None:
    controlled = isinstance(job.settings, ConstraintSettings) and job.settings.controlled
    return target_of(cast(Job[ConstraintSettings], job)) if controlled else None


def run_steps(job: Job[MethodSettings], preparation: Preparation, observer: Observer | None = None) -> Stepped:
    model, settings = job.model, job.settings
    device = next(model.parameters()).device
    target = controller_target(job)
    watch = Watch(job, preparation, target)
    traces: Traces = {}
    unread: dict[int, Mapping[str, torch.Tensor | float]] = {}  # what steps have yielded, still on the device
    untimed, step = 0.0, 0

    def read_back(*, is_last: bool = False) -> None:
        nonlocal untimed
        before = clock(device)
        rows = [{"step": at, **{name: float(value) for name, value in each.items()}} for at, each in unread.items()]
        unread.clear()
        row = rows[-1] = watch.measure(rows[-1])
        if not is_finite(model) or not all(math.isfinite(value) for each in rows for value in each.values()):
            raise RunError(_divergence(settings, step))
        if watch.stops:  # the stop rule's own measurements are part of the method's cost
            before = clock(device)
        row["seconds"] = before - start - untimed
        row |= observer(model, {**row, "last": is_last or watch.done}) if observer else {}
        del row["seconds"]  # the traces of a seed stay the same from run to run
        for each in rows:
            for name in {**traces, **each}:
                traces.setdefault(name, [None] * int(each["step"])).append(each.get(name))
        job.monitor.trace(traces)
        untimed += clock(device) - before

    budget = _budget(job)
    job.monitor.begin("Forgetting", budget or ROUNDS)
    start = clock(device)
    with modes_restored(model), differentiable(model), seeded(job.seed, device):
        _set_modes(model, settings)
        unread[0] = {"multiplier": 0, "forgetting": 0} if target is not None else {}
        read_back(is_last=budget == 0)
        steps = _module(settings).steps(job, preparation)
        while not watch.done and step != budget:
            try:
                values = steps.send(watch.forgotten if step else None)
            except StopIteration:
                break
            step += 1
            if not settings.replaces_model:
                apply_masks(model)
            unread[step] = {name: _as_it_is_now(value) for name, value in values.items()}
            if watch.is_due(step):
                read_back(is_last=step == budget)
            if budget is None and step % ROUNDS == 1 < step:
                job.monitor.begin("Forgetting: training further", ROUNDS)
            job.monitor.advance()
        if unread:
            read_back(is_last=True)
        steps.close()
    model.zero_grad()
    shortfall = watch.shortfall() if isinstance(settings, StoppingSettings) else None
    warnings = [*_warnings(settings, step, watch), *job.notes.warnings]
    return Stepped(model, traces, warnings, clock(device) - start - untimed, shortfall, job.notes)


def _as_it_is_now(value: torch.Tensor | float) -> torch.Tensor | float:
    """A later step may change a tensor in place."""
    return value.detach().clone() if isinstance(value, torch.Tensor) else value


def _module(settings: MethodSettings) -> ModuleType:
    name = "plugged_in" if isinstance(settings, PluginSettings) else settings.name.replace("-", "_")
    return import_module(f"unlearn_core.methods.{name}")


def _budget(job: Job[MethodSettings]) -> int | None:
    if isinstance(job.settings, DescentSettings):
        return job.settings.budget(len(job.forget), len(job.retain))
    return job.settings.steps if isinstance(job.settings, StoppingSettings) else job.settings.rounds


def _has_live_statistics(settings: MethodSettings) -> bool:
    return isinstance(settings, DescentSettings) and settings.batch_norm == "live"


def _set_modes(model: nn.Module, settings: MethodSettings) -> None:
    model.eval()
    for layer in model.modules():
        if isinstance(layer, _BatchNorm):
            layer.train(_has_live_statistics(settings))


def _divergence(settings: MethodSettings, step: int) -> str:
    if step == 0:
        return "The model gives NaN on the forget set before any step. Check its weights and the inputs."
    remedy = (
        f"Lower method.learning_rate, now {settings.learning_rate:g}."
        if isinstance(settings, DescentSettings)
        else f"Choose gentler settings for {settings.name}."
    )
    return f"Unlearning diverged (NaN) by step {step}. {remedy}"


def _warnings(settings: MethodSettings, steps: int, watch: Watch) -> list[str]:
    warnings = []
    if _has_live_statistics(settings) and not isinstance(settings, RepairSettings):  # those see retained data only
        warnings.append("BatchNorm statistics were live. That alone can lower forget accuracy, and is easily undone.")
    if watch.done and steps == 0:
        warnings.append("The samples already counted as forgotten, so the model was left as it was.")
    elif watch.stops and (shortfall := watch.shortfall()):
        if watch.done:
            warnings.append(
                f"It settled at step {steps} with {shortfall}. The mean forget loss had reached its target, which a "
                "few samples can do alone. Set method.stop = 'forgotten', or raise method.target."
            )
        elif isinstance(settings, SearchSettings):
            warnings.append(f"The strongest change left {shortfall}. Try another method.{settings.strength_key}.")
        else:
            warnings.append(f"The budget ran out with {shortfall}. Raise the budget or method.learning_rate.")
    elif watch.stops and not watch.done and watch.latest.get("multiplier"):
        warnings.append(
            "The data is forgotten, but λ had not fallen back to 0 when the budget ran out: the forget loss stayed at "
            "or below its target. A lower method.target lets it settle."
        )
    return warnings
