"""`kind = "tune"`: run trials on validation data, choose among them, and confirm the choice on test data."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from unlearn_core.data.dataset import digest_of_file
from unlearn_core.errors import DamagedRun, RunError
from unlearn_core.executors.executor import WorkItem
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.registry import kind_named
from unlearn_core.runs.tune import judging
from unlearn_core.runs.tune.confirmation import confirm, on_seed
from unlearn_core.runs.tune.planning import Settings, fixed_trials, identity, own_settings, planned_count
from unlearn_core.runs.tune.search import Search
from unlearn_core.runs.tune.trials import TrialCase, open_cases, run_trial
from unlearn_core.spec.kinds import trial_measures
from unlearn_core.spec.plugin_loading import loaded_versions
from unlearn_core.spec.plugins import ARCHITECTURES, METHODS
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.spec.tuning.space import hyperparameters_of
from unlearn_core.stages import stage_key
from unlearn_core.store.runs import Runs
from unlearn_core.store.trials import Trial, Trials, read_trials, write_trials
from unlearn_core.wording import counted

_IMPORTANCES_EVERY = 10
_TRAINED_AGAIN = (
    "The original or the references were trained again since the earlier trials, and did not come out the same to the "
    "bit. The later trials differ from those as by another seed."
)


def run_study(spec: Spec, context: RunContext) -> None:
    recorder = context.recorder
    hyperparameters = hyperparameters_of(spec.subject())
    names = [*spec.tune.space, *(name for point in spec.tune.points for name in point)]
    titles = {name: hyperparameters[name].field.title or name for name in names}
    context.record_setting(spec)
    recorder.add(summary={"setting_titles": titles})
    cases = list(_cases(spec, context))
    trials = _Trials(spec, context, _earlier_trials(spec, context, cases)).run(cases)
    best = judging.chosen(spec.tune, trials)
    if best is None:
        reason = next((trial.reason for trial in trials if trial.reason), "")
        raise RunError(f"No trial ran to its end. The first: {reason}")
    measures = trial_measures(spec.to_dict())
    if short := judging.missed(spec.tune, best):
        recorder.warn(
            [
                f"No trial met the goal. The nearest, trial {best.number}, misses "
                f"{' and '.join(each.words(measures) for each in short)}. Add trials, widen the space, or ask for less."
            ]
        )
    confirm(spec, context, best)


def _cases(study: Spec, context: RunContext) -> Iterator[TrialCase]:
    for number in range(study.tune.seeds):
        seeded = on_seed(study, number, context.workspace)
        for name in study.tune.classes or [""]:
            spec = seeded.model_copy(update={"forget": ForgetSpec(classes=[name])}) if name else seeded
            yield kind_named(spec.kind).trial_case(spec, context)


def _trials_if_sound(runs: Runs, run_id: str) -> Trials:
    with suppress(DamagedRun):
        return read_trials(runs.files(run_id))
    return Trials()


def _earlier_trials(spec: Spec, context: RunContext, cases: list[TrialCase]) -> Trials:
    """Its own; or for a comparison that is repeated, those of the same study inside the earlier one."""
    runs, recorder = context.store.runs, context.recorder
    is_plugged_in = spec.method.name in METHODS or spec.model.architecture in ARCHITECTURES
    given = [*(digest_of_file(path) for _, path in spec.checkpoints()), *[*loaded_versions().values()] * is_plugged_in]
    now = Trials(
        ground=stage_key("ground", {"cases": [case.data_digest for case in cases], "given": given}),
        models=stage_key("models", {"cases": [case.models_digest for case in cases]}),
    )
    record = read_trials(recorder.files)
    if not record.trials and runs.get(recorder.run_id).parent:
        studies, values = (run for run in runs.newest() if run.kind == spec.kind), spec.to_dict()
        twins = (_trials_if_sound(runs, run.id) for run in studies if run.current_spec == values)
        record = next((twin for twin in twins if (twin.ground, twin.models) == (now.ground, now.models)), record)
    if record.trials and record.ground != now.ground:
        raise RunError(
            "The data, a checkpoint or a plug-in has changed since this study's trials were run, so new ones could not "
            "be compared with them. Its trials and its choice are kept. Put that back, or start a new study."
        )
    if record.trials and record.models != now.models:
        recorder.warn([_TRAINED_AGAIN])
        now.models = record.models  # so that it is said again when the study next goes on
    now.trials = record.trials
    write_trials(recorder.files, now)
    return now


class _Trials:
    def __init__(self, spec: Spec, context: RunContext, record: Trials) -> None:
        self._spec, self._context, self._tune, self._record, self._search = (
            spec,
            context,
            spec.tune,
            record,
            Search(spec),
        )
        self._own = own_settings(spec)
        self._running: dict[int, Settings] = {}
        tried = {identity(trial.settings) for trial in record.trials}
        waiting = sum(identity(each) not in tried for each in fixed_trials(spec))
        self._total = len(tried) + waiting if self._tune.search in ("grid", "list") else planned_count(spec)

    def run(self, cases: list[TrialCase]) -> list[Trial]:
        context, done = self._context, self._record.trials
        try:
            for number, trial in context.executor.results(partial(open_cases, cases), self._tasks(), context.recorder):
                del self._running[number]
                self._check_measured(trial)
                done.append(trial)
                done.sort(key=lambda each: each.number)
                write_trials(context.recorder.files, self._record)
                self._publish(with_importances=len(done) % _IMPORTANCES_EVERY == 0)
                self._show_progress()
        finally:
            self._publish(with_importances=True)
        if len(done) < self._total:
            context.recorder.warn([f"The space holds only {counted(len(done), 'different trial')}, and all were run."])
        return done

    def _tasks(self) -> Iterator[WorkItem[Trial]]:
        done = self._record.trials
        while True:
            taken = {*self._running, *(trial.number for trial in done)}
            number = min(set(range(1, len(taken) + 2)) - taken)  # one that was cut short leaves a gap
            if (settings := self._search.next(number, done, list(self._running.values()))) is None:
                return
            self._running[number] = settings
            self._show_progress()
            # The spec's own settings are the mark to beat, so they run to their end.
            tune = self._tune.model_copy(update={"prune": False}) if settings == self._own else self._tune
            yield WorkItem(number, run_trial, (number, settings, tune))

    def _show_progress(self) -> None:
        count = len(self._record.trials)
        self._context.recorder.begin(f"Trial {min(count + 1, self._total)} of {self._total}", self._total, count)

    def _check_measured(self, trial: Trial) -> None:
        """The data may lack what a measure needs, and then no trial will have it."""
        for key in self._tune.measured() if trial.state == "complete" else ():
            if trial.metrics.get(key) is None:
                needs = trial_measures(self._spec.to_dict())[key].needs.replace("test", "validation")
                raise RunError(f"tune: the goal names {key}, which cannot be measured for want of {needs}.")

    def _publish(self, *, with_importances: bool) -> None:
        recorder, done = self._context.recorder, self._record.trials
        summary = judging.summary_of(self._tune, done)
        if with_importances:
            summary["importances"] = {
                aim.key: self._search.importances(aim.key, done) for aim in self._tune.front_aims()
            }
        confirmation = recorder.found("summary").get("confirmation")
        if not confirmation or confirmation["trial"] != (summary["chosen"] or {}).get("number"):
            summary |= {"confirmed": None, "confirmation": None}
        recorder.add(summary=summary)
