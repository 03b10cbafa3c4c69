"""Running a study's choice in full, on test data and on seeds that no trial has seen."""

from unlearn_core.experiments.admission import outline
from unlearn_core.experiments.children import run_child
from unlearn_core.experiments.conductors import StudyBench, conductor
from unlearn_core.experiments.tuning import judging
from unlearn_core.experiments.tuning.planning import lean
from unlearn_core.experiments.tuning.readings import reading_of
from unlearn_core.spec.language import BIOGRAPHIES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.measures import role_of, trial_measures
from unlearn_core.spec.tuning.space import with_settings
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.store.trials import Trial

RECUT = (
    "The test split is cut here, and each seed cuts it anew, so some test samples were validation samples while "
    "tuning. Give the data a test split of its own; in a comparison, compare.vary = 'method' also keeps the cut."
)


def has_cut_tests(spec: Spec, store: Store) -> bool:
    """Whether another seed would bring validation samples into the test split."""
    if spec.is_on_text():
        return spec.data.source != BIOGRAPHIES  # each seed makes up other people
    return spec.reads_a_dataset() and "test" in outline(spec, store).data.cut


def on_seed(study: Spec, number: int, store: Store) -> Spec:
    """The run that is tuned, on a later seed. Splits that were cut here stay as they are, wherever they can."""
    subject = study.subject()
    if subject.kind in ("continual", "certified-scaling"):  # these have no other seed
        return subject.with_seed_number(number, "everything")
    if subject.varied() == "method" or not has_cut_tests(subject, store):
        return subject.with_seed_number(number)
    return subject.with_seed_number(number, "method" if subject.is_on_text() else "request")  # text is cut around it


def confirm(bench: StudyBench, best: Trial) -> None:
    study, tune, recorder = bench.spec, bench.spec.tune, bench.recorder
    runs: list[Result] = []
    for number in range(tune.confirm):
        recorder.begin(f"Confirming trial {best.number}: run {number + 1} of {tune.confirm}", tune.confirm, number)
        spec = lean(with_settings(on_seed(study, tune.seeds + number, bench.store), best.settings))
        if spec.seed != study.seed and has_cut_tests(spec, bench.store):
            recorder.warn([RECUT])
        run = run_child(bench.store, recorder, spec, lambda own, it: conductor(it)(bench.beside(it, own)), reuse=True)
        if run.status == "done":
            runs.append(run)
        else:
            recorder.warn([f"Confirming run {run.id} did not finish: {run.error or run.status}"], about="samples")
    if runs:
        _record(bench, best, runs)


def _record(bench: StudyBench, best: Trial, runs: list[Result]) -> None:
    tune, recorder, measures = bench.spec.tune, bench.recorder, trial_measures(bench.spec.to_dict())
    readings = [reading_of(run, bench.store.runs.files(run.id)) for run in runs]
    mean = judging.mean_reading(readings)
    roles = {"original": mean.original, role_of(tune.of): mean.metrics, "retrained": judging.mean_of(mean.references)}
    short = judging.missed(tune, mean)
    confirmation = {
        "trial": best.number,
        "runs": [run.id for run in runs],
        "meets_goal": not short and len(runs) == tune.confirm,
        "runs_that_meet_it": sum(not judging.missed(tune, each) for each in readings),
    }
    recorder.add(
        summary={"confirmed": {role: each for role, each in roles.items() if each}, "confirmation": confirmation}
    )
    if short and not judging.missed(tune, best):
        words = " and ".join(each.words(measures) for each in short)
        recorder.warn([f"The choice met the goal on validation data, but on test data it misses {words}."])
