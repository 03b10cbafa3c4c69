"""Finding the function that carries out a spec, and the bench that it works at."""

from collections.abc import Callable
from importlib import import_module

from unlearn_core.experiments.continual.bench import StreamBench
from unlearn_core.experiments.executor import Station
from unlearn_core.experiments.head_bench import HeadBench
from unlearn_core.experiments.language.bench import TextBench
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.spec.run_spec import Spec


class StudyBench:
    def __init__(self, spec: Spec, station: Station) -> None:
        self.spec, self._station = spec, station
        self.device, self.store, self.recorder, self.executor = station

    def beside(self, spec: Spec, recorder: Recorder) -> "Bench":
        return bench_for(spec, self._station._replace(recorder=recorder))


Bench = Workbench | TextBench | HeadBench | StreamBench | StudyBench


def bench_for(spec: Spec, station: Station) -> Bench:
    of_subject = TextBench if spec.is_on_text() else HeadBench if spec.is_on_a_head() else Workbench
    bench = StudyBench if spec.kind == "tune" else StreamBench if spec.kind == "continual" else of_subject
    return bench(spec, station)


def conductor(spec: Spec) -> Callable[..., None]:
    """It takes the spec's bench. One comparison serves classifiers and text alike."""
    in_packages = {"continual": "continual.study", "tune": "tuning.study"}
    in_packages |= {"unlearn": "language.unlearn"} if spec.is_on_text() else {}
    name = in_packages.get(spec.kind, spec.kind.replace("-", "_"))
    conduct: Callable[..., None] = import_module(f"unlearn_core.experiments.{name}").conduct
    return conduct
