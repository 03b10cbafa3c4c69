"""Teach a model half of what it forgot, and see whether the other half comes back (arXiv 2410.08827)."""

import pandas as pd
import torch

from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.language.inference import Answering
from unlearn_core.models.language.network import LanguageModel
from unlearn_core.models.modes import trainable
from unlearn_core.models.task import score
from unlearn_core.models.training import make_optimizer
from unlearn_core.monitor import Monitor
from unlearn_core.spec.sections import RecipeSpec


def relearn(
    model: LanguageModel, forget: Examples, replayed: Examples, recipe: RecipeSpec, steps: int, monitor: Monitor
) -> pd.DataFrame:
    """Changes `model`, and measures it at the powers of two and at the end.

    Each step replays retained text too. On the taught half alone, even the original would lose the other.
    """
    task, optimizer, rows = Answering(), make_optimizer(trainable(model).values(), recipe), []
    generator = torch.Generator(CPU).manual_seed(0)
    taught, asked = map(forget.subset, torch.randperm(len(forget), generator=generator, device=CPU).tensor_split(2))
    streams = (examples.endless(recipe.batch_size, generator) for examples in (taught, replayed))
    monitor.begin("Relearning", steps)
    for step, *batches in zip(range(steps + 1), *streams, strict=False):
        if step.bit_count() <= 1 or step == steps:
            scores = score(task, model, asked)
            rows.append({"step": step, "loss": scores.loss, "accuracy": scores.accuracy})
        if step < steps:
            with torch.enable_grad():
                for batch in batches:
                    task.losses(model, batch).mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            monitor.advance()
    return pd.DataFrame(rows)
