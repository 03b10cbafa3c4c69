"""Timing contenders in turns, so that a machine's changing load falls on all of them alike."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeVar

import torch

from unlearn_core.models.devices import CPU, clock

Work = Callable[[], Any]
Form = TypeVar("Form", bound=Work)
OURS, FLOOR = "ours", "floor"


@dataclass
class Timing:
    answer: Any = None
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Row:
    """`ratio` is the baseline's time over ours: the median, the least and the most of the rounds."""

    work: str
    subject: str
    against: str
    seconds: float
    baseline_seconds: float
    ratio: tuple[float, float, float]
    target: float
    check: str
    peak_bytes: int | None = None
    baseline_peak_bytes: int | None = None
    over_floor: float | None = None


def race(
    contenders: Mapping[str, Work], rounds: int, device: torch.device = CPU, *, memory: bool = True
) -> dict[str, Timing]:
    """A first round, which is not timed, warms each contender up and gives its answer and its memory."""
    timings = {name: Timing() for name in contenders}
    for name, work in contenders.items():
        timings[name].answer, timings[name].peak_bytes = (
            with_peak(work, device) if memory and FLOOR not in name else (work(), None)
        )
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            timings[name].seconds.append(_seconds(contenders[name], device))
    return timings


def with_peak(work: Work, device: torch.device) -> tuple[Any, int]:
    """The most memory that tensors made by `work` held at once. The process's size would hide reused memory."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        return work(), torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        answer = work()
    assert profile.kineto_results is not None
    changes = [(each.start_ns(), each.nbytes()) for each in profile.kineto_results.events() if each.nbytes()]
    return answer, max(accumulate(size for _, size in sorted(changes)), default=0)


def row(work: str, subject: str, timings: Mapping[str, Timing], against: str, target: float, check: str) -> Row:
    ours, theirs = timings[OURS], timings[against]
    return Row(
        work,
        subject,
        against,
        statistics.median(ours.seconds),
        statistics.median(theirs.seconds),
        _ratios(theirs, ours),
        target,
        check,
        ours.peak_bytes,
        theirs.peak_bytes,
        _ratios(ours, timings[FLOOR])[0] if FLOOR in timings else None,
    )


def fastest(forms: Iterable[Form], device: torch.device) -> Form:
    """A baseline is tried in several forms, twice each, and the best of them runs the race."""
    return min(forms, key=lambda work: min(_seconds(work, device) for _ in range(2)))


def require_agreement(what: str, error: float, most: float) -> str:
    if not error <= most:
        raise SystemExit(f"{what}: the answers differ by {error:.2g}, and {most:g} is allowed.")
    return f"differ by {error:.0e}"


def memory_verdict(ours: Timing, theirs: Timing, most: float) -> str:
    return "; MORE MEMORY" if (ours.peak_bytes or 0) > most * (theirs.peak_bytes or 0) else ""


def _seconds(work: Work, device: torch.device) -> float:
    start = clock(device)
    work()
    return clock(device) - start


def _ratios(top: Timing, bottom: Timing) -> tuple[float, float, float]:
    ratios = [a / b for a, b in zip(top.seconds, bottom.seconds, strict=True)]
    return statistics.median(ratios), min(ratios), max(ratios)
