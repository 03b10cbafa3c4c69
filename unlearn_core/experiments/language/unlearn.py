"""`kind = "unlearn"` on text: make a language model forget, and compare it with ones that never read the text."""

from collections.abc import Mapping

import pandas as pd
from torch import nn

from unlearn_core.audit.measures import ORIGINAL, UNLEARNED, ModelKey, mean_metrics
from unlearn_core.audit.text.measures import figures
from unlearn_core.audit.text.outcome import text_outcome
from unlearn_core.experiments.language.bench import TextBench
from unlearn_core.experiments.language.caveats import caveats, original_caveats
from unlearn_core.experiments.language.supply import Supplied
from unlearn_core.experiments.standings import about
from unlearn_core.experiments.unlearn import mean_seconds
from unlearn_core.methods.loop import controller_target, make_job, prepare, run_steps
from unlearn_core.models.language.network import language_model
from unlearn_core.models.language.task import Answering
from unlearn_core.models.task import score
from unlearn_core.seeds import derive_seed

Tables = dict[ModelKey, pd.DataFrame]
Point = dict[str, float]

# Observing a pretrained model costs as much as a step.
_OBSERVED_EVERY = 5
_PATH_LOSS_STEP = 0.15


def conduct(bench: TextBench, *, keep_path: bool = False) -> None:
    recorder, answers, relearning = bench.recorder, Tables(), Tables()
    bench.save_request()
    original = bench.models.original()
    bench.models.save("original", original)
    recorder.add(seconds={"train": original.seconds})
    answers[ORIGINAL] = bench.answers(original, original, "Asking the original", "Lower recipe.learning_rate")
    path, seconds = _forget(bench, original, answers, relearning)
    relearning[ORIGINAL] = bench.relearning(original, spare=True)
    metrics = _publish(bench, answers, relearning)

    # The references come last: everything above is on the screen while they train.
    costs: list[float | None] = []
    for reference in bench.models.references():
        costs.append(reference.seconds)
        key = ("retrained", len(costs))
        if len(costs) == 1:  # the one that the user's own questions go to
            bench.models.save("retrained", reference)
        answers[key] = bench.answers(reference, original, "Asking a retrained model", "Lower recipe.learning_rate")
        relearning[key] = bench.relearning(reference, spare=False)
        del reference  # before the next one is loaded
    if costs:
        recorder.add(seconds={"retrain": mean_seconds(costs)})
        metrics = _publish(bench, answers, relearning)
    recorder.warn(original_caveats(bench.spec, metrics["original"]), about="original")
    recorder.warn(caveats(metrics))
    if keep_path:
        first = {**metrics["original"], "step": 0, "seconds": 0.0}
        last = {**metrics["unlearned"], "step": path[-1]["step"], "seconds": seconds}
        points = [first, *path[1:-1], last] if len(path) > 1 else [last]
        recorder.files.write_table("path", pd.DataFrame(points, dtype=float))


def _forget(bench: TextBench, original: Supplied, answers: Tables, relearning: Tables) -> tuple[list[Point], float]:
    """Adds the unlearned model's tables, and lets go of the model. Gives its path, and the seconds that it took."""
    spec, recorder, material = bench.spec, bench.recorder, bench.material
    goal, seed = bench.goal(original), derive_seed(spec.seed_for("method_seed"), "method")
    job = make_job(
        original.model,
        Answering(),
        spec.method,
        material.forget,
        material.replayed,
        goal=goal,
        seed=seed,
        monitor=recorder,
    )
    recorder.add(summary={"forget_target": controller_target(job), "unseen_loss": goal.unseen_loss})
    observer = _Observer(bench)
    stepped = run_steps(job, prepare(job), observer)
    steps = len(stepped.traces["step"]) - 1
    recorder.add(
        summary={"steps": steps, "method": about(spec.method)},
        seconds={"unlearn": stepped.seconds, "retrain": None},
        warnings=stepped.warnings,
    )
    unlearned = Supplied(language_model(stepped.model), original.source)
    answers[UNLEARNED] = bench.answers(unlearned, original, "Asking the unlearned model", "Lower method.learning_rate")
    before, after = (figures(answers[key], [], bench.corpus.benchmark) for key in (ORIGINAL, UNLEARNED))
    retained = int((answers[UNLEARNED]["part"] == "kept").sum())
    recorder.add(summary=text_outcome(before, after, retained).to_summary())
    bench.models.save("unlearned", unlearned)
    relearning[UNLEARNED] = bench.relearning(unlearned, spare=False)
    return [*(point for point in observer.path if point["step"] < steps), {"step": steps}], stepped.seconds


class _Observer:
    """What the user sees and the method does not: the text that is never replayed."""

    def __init__(self, bench: TextBench) -> None:
        self._every = 1 if bench.spec.language.is_built_in else _OBSERVED_EVERY
        self._kept = bench.material.sample("kept", bench.spec.text.watched)
        self._has_pairs = bench.corpus.parts["forget"][0].form == "pair"
        self.path: list[Point] = []

    def __call__(self, model: nn.Module, row: Mapping[str, float]) -> dict[str, float]:
        if row["step"] % self._every and not row["last"]:
            return {}
        point = {key: row[key] for key in ("step", "seconds", "forget_loss", "forget_accuracy")}
        traces = {}
        if len(self._kept):
            scores = score(Answering(), model, self._kept)
            point |= {"retain_loss": scores.loss, "retain_accuracy": scores.accuracy}
            traces = {"retain_validation_loss": scores.loss, "retain_validation_accuracy": scores.accuracy}
        if not self.path or self._has_moved(point, self.path[-1]):
            self.path.append({key: value for key, value in point.items() if self._has_pairs or "accuracy" not in key})
        return traces

    def _has_moved(self, now: Point, before: Point) -> bool:
        moved = abs(now["forget_loss"] - before["forget_loss"]) > _PATH_LOSS_STEP * max(2, before["forget_loss"])
        return moved or now["step"] >= max(8, 2 * before["step"])


def _publish(bench: TextBench, answers: Tables, relearning: Tables) -> dict[str, dict[str, float | None]]:
    retrained = [table for (role, _), table in answers.items() if role == "retrained"]
    found = {key: figures(table, retrained, bench.corpus.benchmark) for key, table in answers.items()}
    metrics = {"original": found.pop(ORIGINAL), "unlearned": found.pop(UNLEARNED)}
    if found:
        metrics["retrained"] = mean_metrics(list(found.values()))
    for name, tables in (("answers", answers), ("relearning", relearning)):
        if parts := [table.assign(role=role, number=n) for (role, n), table in tables.items() if len(table)]:
            bench.recorder.files.write_table(name, pd.concat(parts, ignore_index=True))
    bench.recorder.add(metrics=metrics, references=list(found.values()))
    return metrics
