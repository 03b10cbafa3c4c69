"""`kind = "compare"`: several methods on one request, each as a run of its own, over seeds and on equal terms."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

import pandas as pd

from unlearn_core.errors import RunError
from unlearn_core.problems.problem import Problem
from unlearn_core.problems.recorder import Recorder
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.compare.kind import studies_of
from unlearn_core.runs.compare.leaderboard import leaderboard, method_summary, what_seeds_vary
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.provider import mean_seconds
from unlearn_core.runs.tune.confirmation import RECUT
from unlearn_core.runs.unlearn.run import run_unlearning
from unlearn_core.spec.compare import Terms
from unlearn_core.spec.kinds import trial_measures
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.store.result import Result
from unlearn_core.wording import counted, some_of

_FINDINGS = {"forgotten": "boolean", "damaged": "boolean", "mean_gap": "float64", "verdict": "string"}


def run_comparison(spec: Spec, context: RunContext) -> None:
    recorder, models = context.recorder, context.open(spec)
    paths: list[pd.DataFrame] = []
    costs: list[float | None] = []
    requests: set[tuple[int, str]] = set()
    recorder.add(summary={"seeds_vary": what_seeds_vary(spec)})
    methods = _tuned_methods(spec, context)
    for number in range(spec.compare.seeds):
        models, seed = context.open(spec.with_seed_number(number)) if number else models, spec.seed + number
        # Trained here, so that a recipe that diverges fails the comparison once, and not every run in it.
        models.original()
        costs += map(attrgetter("seconds"), models.references())
        recorder.add(seconds={"retrain": mean_seconds(costs)})
        for method, terms, child in _children(models.problem, context, methods, number, seed):
            if child.status != "done":
                recorder.warn([f"Left out {child.name}, seed {seed}: {child.error or child.status}"], about="samples")
                continue
            if (request := (models.problem.spec.seed, models.problem.request_digest)) not in requests:
                requests.add(request)  # the runs of one request share their references
                recorder.add(references=child.references)
                recorder.warn(child.warnings_about("original"), about="original")
            path = context.store.runs.files(child.id).read_table("path")
            path = path.assign(
                **method_summary(method), terms=terms, seed=seed, run=child.id, final=path.index == len(path) - 1
            )
            paths.append(path.assign(**{key: child.summary.get(key) for key in _FINDINGS}))
            _publish(recorder, paths, list(child.axes))
    if not paths:
        raise RunError("Every run of the comparison failed. Its warnings say why.")


def _children(
    problem: Problem, context: RunContext, methods: list[MethodSettings], seeds_done: int, seed: int
) -> Iterator[tuple[MethodSettings, Terms, Result]]:
    """Runs each method under each of the terms, for one seed. Terms that change nothing share a run."""
    compare, runs = problem.spec.compare, dict[str, Result]()
    for place, method in enumerate(methods, seeds_done * len(compare.methods)):
        for terms in compare.terms:
            context.recorder.begin(f"{method.label()}, seed {seed}", compare.seeds * len(compare.methods))
            context.recorder.advance(place)
            settings = compare.settings_under(terms, method, problem.forget_count)
            if (key := settings.model_dump_json()) not in runs:
                runs[key] = context.run_child(
                    problem.spec.with_method(settings), partial(run_unlearning, keep_path=True)
                )
            yield method, terms, runs[key]


def _publish(recorder: Recorder, paths: list[pd.DataFrame], axes: list[str]) -> None:
    points = pd.concat([path.astype(_FINDINGS) for path in paths], ignore_index=True)
    recorder.files.write_table("points", points)
    recorder.add(summary={"table": leaderboard(points, axes), "runs": list(points["run"].unique())})


def _tuned_methods(spec: Spec, context: RunContext) -> list[MethodSettings]:
    """A method that has nothing to tune, or whose study fails, stays as it was given."""
    recorder = context.recorder
    methods = {method.label(): method for method in spec.compare.methods}
    studies = studies_of(spec, context.workspace)
    if studies and spec.varied() == "everything" and modality_of(spec).has_cut_tests(spec, context.workspace):
        recorder.warn([RECUT])

    rows = []
    for place, (label, study) in enumerate(studies.items()):
        recorder.begin(f"Tuning {label}", len(studies), place)
        run = context.run_child(study)
        if run.status != "done":
            recorder.warn([f"{label} could not be tuned: {run.error or run.status}"], about="samples")
            continue
        chosen = run.summary["chosen"]
        settings = with_settings(study.subject(), chosen["settings"]).method
        methods[label] = settings.model_copy(update={"called": f"{label[:90]}, tuned"})
        rows.append({"method": label, "run": run.id, "trials": run.summary["trials"], **chosen})
        note = (
            f"Before that, each tuned method had {counted(spec.compare.trials, 'trial')} on validation data and "
            f"another seed, toward this goal: {study.tune.goal_words(trial_measures(study.to_dict()))}"
        )
        note += " The fixed budget and matched forgetting then set the rate or the stop rule for all." * (
            spec.compare.terms != ["own"]
        )
        recorder.add(summary={"tuning": rows, "tuning_note": note})
    if short := [row["method"] for row in rows if not row["meets_goal"]]:
        recorder.warn([f"No trial met the goal for {some_of(short)}, so the nearest was taken."])
    return list(methods.values())
