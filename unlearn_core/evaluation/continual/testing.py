"""Testing a model on the tasks of a stream, clean and under attacks of several strengths."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unlearn_core.data.dataset import Rows
from unlearn_core.geometry.adversarial import Limits, Threat, among, attack
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import differentiable, evaluating
from unlearn_core.models.task import EVALUATION_BATCH, margins, predict
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.continual import NORMS, Attack, Norm


@dataclass(frozen=True, eq=False)
class Tester:
    examples: Examples  # every row of the data
    labels: Rows
    limits: Limits
    heads: NDArray[np.bool_]  # [tasks, classes]
    tests: list[Rows]  # of each task, in a random order
    seed: int
    monitor: Monitor = SILENT

    def seen(self, learnt: int = -1) -> NDArray[np.bool_]:
        """The classes up to a task, or all that are in one."""
        return np.asarray(np.logical_or.accumulate(self.heads)[learnt])

    def some(self, most: int) -> list[Rows]:
        return [rows[: math.ceil(most / len(self.tests))] for rows in self.tests]

    def after(self, model: nn.Module, learnt: int, threat: Threat, samples: int) -> NDArray[np.float64]:
        """[tasks, measures], in the order of `scores.ACCURACIES`, with NaN for the tasks after `learnt`."""
        found, seen = np.full((len(self.tests), 4), np.nan), self.seen(learnt)
        for task, attacked in enumerate(self.some(samples)[: learnt + 1]):
            rows, own = self.tests[task], self.heads[task]
            logits = predict(model, self.examples.subset(rows)).numpy()
            clean = [(np.where(mask, logits, -np.inf).argmax(1) == self.labels[rows]).mean() for mask in (seen, own)]
            # What fools the model within its task fools it among all classes too.
            in_task = self.standing(model, attacked, threat, own)
            in_all = self.standing(model, in_task, threat, seen)
            found[task] = clean[0], len(in_all) / len(attacked), clean[1], len(in_task) / len(attacked)
        return found

    def standing(self, model: nn.Module, rows: Rows, threat: Threat, allowed: NDArray[np.bool_]) -> Rows:
        """Return those of `rows` that the model gets right whatever the attack does."""
        mask, generator = self._mask(allowed), torch.Generator(CPU).manual_seed(self.seed)
        stood = [
            attack(model, batch.inputs, batch.labels, threat, self.limits, generator, mask, self.monitor)[1].tolist()
            for batch in self.examples.subset(rows).batches(EVALUATION_BATCH)
        ]
        return rows.compress([flag for flags in stood for flag in flags])

    def by_strength(self, model: nn.Module, rows: Rows, curve: list[Threat]) -> list[float]:
        """Class-incremental accuracy at rising radii. An image fooled within one ball is fooled in every larger."""
        left, found = rows, []
        for threat in curve:
            left = self.standing(model, left, threat, self.seen())
            found.append(len(left) / len(rows))
        return found

    def pictures(self, model: nn.Module, rows: Rows, threat: Threat) -> dict[str, np.ndarray]:
        """Images and their attacked copies as the model sees them, and its class and confidence for each."""
        inputs, labels = self.examples.fetch(torch.as_tensor(rows, device=CPU))
        mask, (black, white) = self._mask(self.seen()), self.limits
        points = attack(model, inputs, labels, threat, self.limits, torch.Generator(CPU).manual_seed(self.seed), mask)[
            0
        ]
        with evaluating(model):
            confidence, said = torch.stack([among(model(it), mask).softmax(1) for it in (inputs, points)]).max(2)
        pixels = ((torch.stack([inputs, points]) - black) / (white - black) * 255).round().clamp(0, 255).byte()
        found = {"pixels": pixels.permute(0, 1, 3, 4, 2), "said": said, "confidence": confidence, "labels": labels}
        return {name: value.to(CPU).numpy() for name, value in found.items()}

    def gradient_directions(self, model: nn.Module, rows: Rows) -> Tensor:
        """Return, for each image, the unit vector along which its loss rises fastest."""
        parts = []
        for batch in self.examples.subset(rows).batches(EVALUATION_BATCH):
            with evaluating(model), differentiable(model):
                inputs = batch.inputs.requires_grad_()
                (gradient,) = torch.autograd.grad(margins(model(inputs), batch.labels).sum(), inputs)
            parts.append(torch.nn.functional.normalize(gradient.flatten(1)).to(CPU))
        return torch.cat(parts)

    def _mask(self, allowed: NDArray[np.bool_]) -> Tensor | None:
        return None if allowed.all() else torch.as_tensor(allowed, device=self.limits[0].device)


_SHARES = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0)
_WITH_GRADIENTS: tuple[Attack, ...] = ("pgd", "fgsm")
# The usual ℓ2 radii, 2 on MNIST and 0.5 on CIFAR-10, are about this share of the way to the usual ℓ∞ boxes' corners.
_L2_SHARE = 0.25


def in_norm(radius: float, given: Norm, wanted: Norm, shape: tuple[int, ...]) -> float:
    factor = {"linf": 1.0, "l2": _L2_SHARE * math.sqrt(math.prod(shape))}
    return radius * (factor[wanted] / factor[given])


def curves_around(threat: Threat, shape: tuple[int, ...]) -> list[list[Threat]]:
    """Each by rising radius. The slow attack without gradients is made at the threat's own only."""
    curves = [
        [
            replace(threat, name=name, norm=norm, radius=share * in_norm(threat.radius, threat.norm, norm, shape))
            for share in _SHARES
        ]
        for norm in NORMS
        for name in _WITH_GRADIENTS
    ]
    return [*curves, [replace(threat, name="square")]]
