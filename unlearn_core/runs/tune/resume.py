"""The specs that follow from a stored study: more of it, or one of its trials as a run. Free of torch."""

from unlearn_core.errors import InputError
from unlearn_core.runs.registry import validate
from unlearn_core.runs.tune.planning import finer_grid
from unlearn_core.spec.loading import apply_overrides
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.spec.tuning.table import MOST_TRIALS, TuneSpec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.trials import read_trials
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.wording import counted


def continued(study: Result, trials: int | None, workspace: StoreWorkspace) -> Spec:
    """Return the spec that continues a study to `trials` in all, or to as many as it had planned."""
    _require_study(study)
    workspace.store.runs.files(study.id).check_contents()  # or going on would seal the damage in
    if study.parent:
        raise InputError(f"Run {study.id} is part of comparison {study.parent}, whose studies have an equal budget.")
    if trials is not None and study.spec["tune"]["search"] == "list":
        raise InputError("--trials: a fixed list has the trials that it lists. Leave this out.")
    if trials is not None and trials < (done := study.summary.get("trials", 0)):
        raise InputError(f"--trials: counts the study's trials in all, and it has {done:,} already.")
    if trials is not None and study.spec["tune"]["search"] == "grid":
        trials = _nested_grid(TuneSpec.parse(study.spec["tune"]), trials)
    changes = {} if trials is None else {"tune.trials": trials}
    return validate(Spec.parse(apply_overrides(study.current_spec, changes)), workspace, with_model=False)


def trial_spec(study: Result, number: int | None, store: Store) -> Spec:
    """Return the spec of the chosen trial, unless `number` names another."""
    _require_study(study)
    trials = {trial.number: trial for trial in read_trials(store.runs.files(study.id)).trials}
    if number is None and not (number := (study.summary.get("chosen") or {}).get("number")):
        raise InputError(f"Study {study.id} has not chosen a trial yet.")
    if number not in trials:
        raise InputError(f"Study {study.id} has no trial {number}. It has run {counted(len(trials), 'trial')}.")
    spec = with_settings(Spec.parse(study.current_spec).subject(), trials[number].settings)
    origin = f"These settings are trial {number} of {len(trials):,} in study {study.id}."
    return Spec.parse({**spec.to_dict(), "note": f"{spec.note[:1800]} {origin}" if spec.note else origin})


def _nested_grid(tune: TuneSpec, most: int) -> int:
    """Only halving the spacing keeps every earlier point on the grid."""
    if (finer := finer_grid(tune)) is None:
        raise InputError("--trials: this grid is of listed values, and has them all. Start a new study.")
    if finer > most:
        raise InputError(f"--trials: the next finer grid has {finer:,} points. Give that many, or more.")
    while finer and finer <= min(most, MOST_TRIALS):
        finer = finer_grid(tune := tune.model_copy(update={"trials": finer}))
    return tune.trials


def _require_study(run: Result) -> None:
    if not run.kind_schema.is_resumable:
        raise InputError(f"Run {run.id} is of kind {run.kind}, and no study. Repeating it reuses its finished stages.")
