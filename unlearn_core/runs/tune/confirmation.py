"""Running a study's choice in full, on test data and on seeds that no trial has seen."""

from unlearn_core.problems.modality import Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.registry import kind_named
from unlearn_core.runs.tune import judging
from unlearn_core.runs.tune.planning import as_trial
from unlearn_core.spec.kinds import trial_measures, trial_role
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.store.result import Result
from unlearn_core.store.trials import Trial

RECUT = (
    "The test split is cut here, and each seed cuts it anew, so some test samples were validation samples while "
    "tuning. Give the data a test split of its own; in a comparison, compare.vary = 'method' also keeps the cut."
)


def on_seed(study: Spec, number: int, workspace: Workspace) -> Spec:
    """The run that is tuned, on a later seed. Splits that were cut here stay as they are, wherever they can."""
    subject, modality = study.subject(), modality_of(study)
    if not subject.base_schema.forgets:  # it has no seed for a request or a method
        return subject.with_seed_number(number, "everything")
    if subject.varied() == "method" or not modality.has_cut_tests(subject, workspace):
        return subject.with_seed_number(number)
    return subject.with_seed_number(number, modality.vary_keeping_splits)


def confirm(study: Spec, context: RunContext, best: Trial) -> None:
    tune, recorder = study.tune, context.recorder
    runs: list[Result] = []
    for number in range(tune.confirm):
        recorder.begin(f"Confirming trial {best.number}: run {number + 1} of {tune.confirm}", tune.confirm, number)
        spec = as_trial(with_settings(on_seed(study, tune.seeds + number, context.workspace), best.settings))
        if spec.seed != study.seed and modality_of(spec).has_cut_tests(spec, context.workspace):
            recorder.warn([RECUT])
        run = context.run_child(spec, reuse=True)
        if run.status == "done":
            runs.append(run)
        else:
            recorder.warn([f"Confirming run {run.id} did not finish: {run.error or run.status}"], about="samples")
    if runs:
        _record(study, context, best, runs)


def _record(study: Spec, context: RunContext, best: Trial, runs: list[Result]) -> None:
    tune, recorder, measures = study.tune, context.recorder, trial_measures(study.to_dict())
    readings = [kind_named(run.kind).trial_metrics(run, context.store.runs.files(run.id)) for run in runs]
    mean = judging.mean_trial_metrics(readings)
    roles = {
        "original": mean.original,
        trial_role(tune.of): mean.metrics,
        "retrained": judging.mean_of(mean.references),
    }
    short = judging.missed(tune, mean)
    confirmation = {
        "trial": best.number,
        "runs": [run.id for run in runs],
        "meets_goal": not short and len(runs) == tune.confirm,
        # Then the measures on the forgotten samples are the trials' own, and confirm nothing.
        "same_forget_set": all(_repeats_forget_set(study, run) for run in runs),
        "runs_that_meet_it": sum(not judging.missed(tune, each) for each in readings),
    }
    recorder.add(
        summary={"confirmed": {role: each for role, each in roles.items() if each}, "confirmation": confirmation}
    )
    if short and not judging.missed(tune, best):
        words = " and ".join(each.words(measures) for each in short)
        recorder.warn([f"The choice met the goal on validation data, but on test data it misses {words}."])


def _repeats_forget_set(study: Spec, run: Result) -> bool:
    """Whether the run has the trials' original and forgotten samples. A class is measured on its test samples."""
    is_redrawn = study.forget.fraction and run.spec.get("request_seed") != study.request_seed
    is_of_samples = run.kind == "unlearn" and run.modality == "classification" and not study.forget.classes
    return is_of_samples and not is_redrawn and run.spec["seed"] == study.seed
