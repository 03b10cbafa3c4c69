"""The original's answers on the retained data, for a new network to learn from."""

import torch
from torch import Tensor
from torch.nn import functional

from unlearn_core.methods.job import Job
from unlearn_core.methods.measuring import Answers
from unlearn_core.models.devices import CPU, sent
from unlearn_core.spec.method_settings import MethodSettings

_WEIGHT, _TEMPERATURE = 0.8, 4


class Teacher:
    """It answers among the classes that still have samples, so that a forgotten one cannot come back through it."""

    def __init__(self, job: Job[MethodSettings]) -> None:
        found = Answers.of(job.model, job.retain)
        self._kept, places = torch.as_tensor(found.labels, device=CPU).unique(return_inverse=True)
        logits = found.logits[:, self._kept]
        self.losses = functional.cross_entropy(logits, places, reduction="none")
        self._answers = (logits / _TEMPERATURE).softmax(1)

    def loss(self, logits: Tensor, labels: Tensor, positions: Tensor) -> Tensor:
        """`positions` are in the retained data. Only the labels act on a forgotten output, as in retraining."""
        kept, answers = (sent(each, logits.device) for each in (self._kept, self._answers[positions]))
        taught = _TEMPERATURE * functional.cross_entropy(logits[:, kept] / _TEMPERATURE, answers.to(logits.dtype))
        return torch.lerp(functional.cross_entropy(logits, labels), taught, _WEIGHT)
