"""`kind = "compare"`: several methods on one request, each as a run of its own, over seeds and on equal terms."""

from collections.abc import Iterator

import pandas as pd

from unlearn_core.errors import RunError
from unlearn_core.experiments.children import run_child
from unlearn_core.experiments.conductors import conductor
from unlearn_core.experiments.language.bench import TextBench
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.standings import about, standings, what_seeds_vary
from unlearn_core.experiments.tuning.rivals import tuned_methods
from unlearn_core.experiments.unlearn import mean_seconds
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.spec.compare import Terms
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.result import Result

Bench = Workbench | TextBench

_FINDINGS = {"forgotten": "boolean", "damaged": "boolean", "mean_gap": "float64", "verdict": "string"}


def conduct(first: Bench) -> None:
    spec, recorder = first.spec, first.recorder
    paths: list[pd.DataFrame] = []
    costs: list[float | None] = []
    counted: set[tuple[int, str]] = set()
    recorder.add(summary={"seeds_vary": what_seeds_vary(spec)})
    methods = tuned_methods(first)
    for number in range(spec.compare.seeds):
        bench, seed = first.beside(spec.with_seed_number(number), recorder) if number else first, spec.seed + number
        # Trained here, so that a recipe that diverges fails the comparison once, and not every run in it.
        costs += bench.train_shared()
        recorder.add(seconds={"retrain": mean_seconds(costs)})
        for method, terms, child in _children(bench, methods, number, seed):
            if child.status != "done":
                recorder.warn([f"Left out {child.name}, seed {seed}: {child.error or child.status}"], about="samples")
                continue
            if bench.request_key not in counted:  # the runs of one request share their references
                counted.add(bench.request_key)
                recorder.add(references=child.references)
                recorder.warn(child.warnings_about("original"), about="original")
            path = bench.store.runs.files(child.id).read_table("path")
            path = path.assign(**about(method), terms=terms, seed=seed, run=child.id, final=path.index == len(path) - 1)
            paths.append(path.assign(**{key: child.summary.get(key) for key in _FINDINGS}))
            _publish(recorder, paths, list(child.axes))
    if not paths:
        raise RunError("Every run of the comparison failed. Its warnings say why.")


def _children(
    bench: Bench, methods: list[MethodSettings], seeds_done: int, seed: int
) -> Iterator[tuple[MethodSettings, Terms, Result]]:
    """Runs each method under each of the terms, for one seed. Terms that change nothing share a run."""
    compare, runs = bench.spec.compare, dict[str, Result]()
    for place, method in enumerate(methods, seeds_done * len(compare.methods)):
        for terms in compare.terms:
            bench.recorder.begin(f"{method.label()}, seed {seed}", compare.seeds * len(compare.methods))
            bench.recorder.advance(place)
            settings = compare.settings_under(terms, method, bench.forget_count)
            if (key := settings.model_dump_json()) not in runs:
                runs[key] = _run_child(bench, settings)
            yield method, terms, runs[key]


def _run_child(bench: Bench, settings: MethodSettings) -> Result:
    def conduct_one(recorder: Recorder, spec: Spec) -> None:
        conductor(spec)(bench.beside(spec, recorder), keep_path=True)

    return run_child(bench.store, bench.recorder, bench.spec.with_method(settings), conduct_one)


def _publish(recorder: Recorder, paths: list[pd.DataFrame], axes: list[str]) -> None:
    points = pd.concat(
        [path.astype(_FINDINGS) for path in paths],
        ignore_index=True,
    )
    recorder.files.write_table("points", points)
    recorder.add(summary={"table": standings(points, axes), "runs": list(points["run"].unique())})
