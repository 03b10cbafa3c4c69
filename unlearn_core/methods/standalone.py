"""Unlearning for a model and data of one's own, with no spec and no store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from unlearn_core.errors import InputError
from unlearn_core.methods.goal import Goal, check_method
from unlearn_core.methods.loop import Unlearned, make_job, prepare, run_steps
from unlearn_core.models.examples import UserData, as_examples
from unlearn_core.models.logits import restore_outputs
from unlearn_core.models.modes import require_model, working_copy
from unlearn_core.models.task import Classification, adopt_classifier, score
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.method_settings import Need
from unlearn_core.spec.methods import parse_method

_LOOKS_LIKE_SAMPLES = (
    "The retained data has classes of the forget set, which the method was told to get wrong altogether. To forget "
    "samples and keep their classes, pass validation=(inputs, labels): unseen data like the forget set."
)


def unlearn(
    model: nn.Module,
    forget: UserData,
    retain: UserData | None = None,
    *,
    method: str = "cupid",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    validation: UserData | None = None,
) -> Unlearned:
    """Make a copy of a classifier forget `forget`, on the model's own device. The model itself is not changed.

    Data is `(inputs, labels)` or a `Dataset` of such pairs. `retain` is read only if the method needs it. Without
    `validation`, the aim is to get the forget set wrong, as for a class. With it, the aim is its loss.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
    >>> inputs = torch.randn(40, 4)
    >>> result = unlearn(model, (inputs, model(inputs).argmax(1)), settings={"learning_rate": 0.01})
    >>> result.traces["forget_loss"][-1] > result.traces["forget_loss"][0]
    True
    """
    if settings is not None and not isinstance(settings, Mapping):
        raise InputError(f"settings: expected a dict, not {type(settings).__name__}.")
    chosen = parse_method({**(settings or {}), "name": method})
    offered: dict[Need, bool] = {"retain": retain is not None, "classes": validation is None}
    check_method(chosen, [need for need in offered if offered[need]], has_validation=validation is not None)
    require_model(model)
    like, task = next(model.parameters()), Classification()
    if like.dtype not in (torch.float32, torch.float64):
        raise InputError(f"model: small steps vanish in {like.dtype}. Pass model.float().")
    with torch.inference_mode(False):
        given = {"retain": retain if "retain" in chosen.needs else None, "validation": validation}
        data = {"forget": as_examples(forget, like, "forget")}
        data |= {name: as_examples(part, like, name) for name, part in given.items() if part is not None}
        model = working_copy(model)
        labels = {name: adopt_classifier(model, examples) for name, examples in data.items()}
        goal = Goal() if validation is None else Goal(True, score(task, model, data["validation"]).loss)
        job = make_job(
            model, task, chosen, data["forget"], data.get("retain"), goal=goal, seed=derive_seed(seed, "method")
        )
        result = run_steps(job, prepare(job))
    restore_outputs(result.model)
    if validation is None and labels["forget"] & labels.get("retain", set()):
        return replace(result, warnings=[*result.warnings, _LOOKS_LIKE_SAMPLES])
    return result
