"""Tuning every method of a comparison first, toward one goal and with as many trials each."""

from functools import cache

from unlearn_core.experiments.admission import outline
from unlearn_core.experiments.children import run_child
from unlearn_core.experiments.conductors import bench_for, conductor
from unlearn_core.experiments.language.bench import TextBench
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.tuning.admission import studies_of
from unlearn_core.experiments.tuning.confirmation import RECUT, has_cut_tests
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.measures import trial_measures
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.wording import counted, some_of


def tuned_methods(bench: Workbench | TextBench) -> list[MethodSettings]:
    """A method that has nothing to tune, or whose study fails, stays as it was given."""
    spec, recorder = bench.spec, bench.recorder
    methods = {method.label(): method for method in spec.compare.methods}
    studies = studies_of(spec, cache(lambda: outline(spec, bench.store).data))
    if studies and spec.varied() == "everything" and has_cut_tests(spec, bench.store):
        recorder.warn([RECUT])

    def conduct_one(own: Recorder, study: Spec) -> None:
        conductor(study)(bench_for(study, bench.station._replace(recorder=own)))

    rows = []
    for place, (label, study) in enumerate(studies.items()):
        recorder.begin(f"Tuning {label}", len(studies), place)
        run = run_child(bench.store, recorder, study, conduct_one)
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
