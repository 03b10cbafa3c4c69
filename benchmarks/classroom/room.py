"""The room's walk through a lesson. Each visitor makes choices of their own, and must be shown just those."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from websockets.asyncio.client import connect

from benchmarks.classroom.visitor import Visitor
from unlearn_core.store.home import Store
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import StepResult, step_result
from unlearn_core.teaching.lessons.library import lesson_named
from unlearn_core.ui.common.text import plain

# Far shorter than anyone reads a step in.
THINKING_SECONDS = (1.0, 5.0)


@dataclass
class Room:
    port: int
    code: str
    lesson_name: str
    entering: list[float] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        store = Store()
        self._lesson = lesson_named(self.lesson_name, store)
        self._outcomes: list[list[StepResult]] = []
        for step in self._lesson.steps:
            runs = [latest_run(store, self._lesson.spec_of(step, option)) for option in step.options]
            pairs = zip(step.options, runs, strict=True)
            self._outcomes.append([step_result(step, option, run, store, plain) for option, run in pairs if run])

    async def walk(self, count: int, *, in_step: bool) -> None:
        """`in_step` has everyone click at the same instant, and otherwise each takes their own time."""
        barrier = asyncio.Barrier(count)

        async def pause(choices: random.Random) -> None:
            await (barrier.wait() if in_step else asyncio.sleep(choices.uniform(*THINKING_SECONDS)))

        async with asyncio.TaskGroup() as group:
            for choices in map(random.Random, range(count)):
                group.create_task(self._visit(choices, partial(pause, choices)))

    async def _visit(self, choices: random.Random, pause: Callable[[], Awaitable[None]]) -> None:
        async with connect(f"ws://127.0.0.1:{self.port}/_stcore/stream", max_size=None, proxy=None) as connection:
            visitor, held = Visitor(connection), 0
            await pause()
            self.entering.append(await visitor.open(f"lesson={self.lesson_name}") + await visitor.enter(self.code))
            for number, (step, outcomes) in enumerate(zip(self._lesson.steps, self._outcomes, strict=True), 1):
                guess, option = choices.randrange(len(step.answers)), choices.randrange(1, len(step.options))
                held += guess == outcomes[0].right
                await pause()
                self.steps.append(await visitor.open(f"lesson={self.lesson_name}&step={number}"))
                _expect(step.question in visitor.text() and "your prediction]" not in visitor.text(), visitor)
                await pause()
                self.steps.append(await visitor.press(step.answers[guess].text))
                (own,) = (line for line in visitor.text().splitlines() if "your prediction]" in line)
                _expect(step.answers[guess].text in own and outcomes[0].explanation in visitor.text(), visitor)
                await pause()
                self.steps.append(await visitor.choose(step.options[option].label))
                has_a_chart = len(visitor.of_kind("plotly_chart")) == 1
                _expect(has_a_chart and outcomes[option].explanation in visitor.text(), visitor)
            await pause()
            self.steps.append(await visitor.open(f"lesson={self.lesson_name}&step=end"))
            _expect(f"{held} of your {len(self._outcomes)} prediction" in visitor.text(), visitor)


def _expect(is_so: bool, visitor: Visitor) -> None:
    if not is_so:
        raise RuntimeError(
            f"A visitor was shown something other than they chose, at {visitor.address}:\n{visitor.text()}"
        )
