"""What a step shows once its run is there. The run decides which answer is right."""

from dataclasses import dataclass

import plotly.graph_objects as go

from unlearn_core.lessons.lesson import Option, Step
from unlearn_core.lessons.pictures import PICTURES
from unlearn_core.lessons.texts import Escape, filled_in, holds
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


@dataclass(frozen=True)
class Outcome:
    figure: go.Figure
    right: int | None  # None if the run did what no answer foresaw
    explanation: str


def outcome_of(step: Step, option: Option, run: Result, store: Store, escape: Escape = str) -> Outcome:
    figure, seen = PICTURES[step.picture].draw(run, store, option.show)
    facts = {
        **run.metrics,
        **{key: getattr(run, key) for key in ("summary", "seconds", "spec", "traces")},
        "picture": seen,
        "show": option.show,
        "choice": option.label,
    }
    right = next((number for number, answer in enumerate(step.answers) if holds(answer.when, facts)), None)
    texts = [step.explanation, "" if right is None else step.answers[right].because]
    return Outcome(figure, right, "\n\n".join(filled_in(text, facts, escape) for text in texts if text))
