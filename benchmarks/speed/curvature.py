"""The Gauss-Newton diagonal, against BackPACK's `DiagGGNExact`."""

import warnings
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.speed.racing import FLOOR, OURS, Row, fastest, memory_verdict, race, require_agreement, row
from benchmarks.speed.subjects import Subject, bare_passes, plain_copy
from unlearn_core import hessian_diagonal


def by_backpack(extended: nn.Module, inputs: Tensor, labels: Tensor, batch: int) -> list[Tensor]:
    from backpack import backpack, extend
    from backpack.extensions import DiagGGNExact

    loss, total = extend(nn.CrossEntropyLoss(reduction="sum")), [torch.zeros_like(w) for w in extended.parameters()]
    for x, y in zip(inputs.split(batch), labels.split(batch), strict=True):
        with backpack(DiagGGNExact()):
            loss(extended(x), y).backward()
        for part, weight in zip(total, extended.parameters(), strict=True):
            part += weight.diag_ggn_exact  # type: ignore[attr-defined]
            del weight.diag_ggn_exact  # type: ignore[attr-defined]
    extended.zero_grad()
    return [part / len(labels) for part in total]


def extended_copy(model: nn.Module) -> nn.Module:
    from backpack import extend

    plain = plain_copy(model)
    for layer in plain.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False
        elif isinstance(layer, nn.AvgPool2d):
            layer.ceil_mode = False  # BackPACK has no rule for it, and at these sizes it changes nothing
    extended: nn.Module = extend(plain, use_converter=not isinstance(plain, nn.Sequential))
    return extended.eval()


def rows(subject: Subject, rounds: int) -> Iterator[Row]:
    model, (inputs, labels) = subject.model, subject.some(32 * subject.lightness)
    extended, batches = extended_copy(model), (2, 8) if subject.lightness == 1 else (16, 64)
    forms = [
        partial(by_backpack, extended, inputs.contiguous(), labels, size) for size in subject.batch_sizes(*batches)
    ]
    with warnings.catch_warnings(action="ignore"):
        timings = race(
            {
                OURS: lambda: hessian_diagonal(model, inputs, labels),
                "BackPACK": fastest(forms, subject.device),
                FLOOR: lambda: bare_passes(model, inputs, forwards=1, backwards=len(subject.data.classes) - 1),
            },
            rounds,
            subject.device,
        )
    theirs = timings["BackPACK"]
    by_name = dict(zip((name for name, _ in extended.named_parameters()), theirs.answer, strict=True))
    error = max(float((part - by_name[name]).norm() / part.norm()) for name, part in timings[OURS].answer.items())
    check = require_agreement("Gauss-Newton", error, 1e-3) + memory_verdict(timings[OURS], theirs, 1)
    yield row("Gauss-Newton diagonal", str(subject), timings, "BackPACK", 1.5, check)
