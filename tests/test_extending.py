"""A kind of run and a modality that the package does not know, added only by registering them."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import torch

from tests.support import TOY, toy_spec, validated, write_files
from unlearn_core import InputError, run
from unlearn_core.cli.main import main
from unlearn_core.data import sources
from unlearn_core.data.request import resolve_request
from unlearn_core.methods.goal import Goal
from unlearn_core.methods.loop import make_job, prepare, run_steps
from unlearn_core.models.architectures import load_weights, weights_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.task import Scores, score
from unlearn_core.monitor import SILENT
from unlearn_core.plots.figures.registry import named_figures, register_figures
from unlearn_core.plots.figures.scene import FigureList
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.problems.classification.problem import ClassificationProblem
from unlearn_core.problems.modality import FORGETTING, Estimate, Modality, TrainingPlan
from unlearn_core.problems.problem import Evaluation, PreparedJob, Problem, TrainedModel, Validator
from unlearn_core.problems.recorder import Recorder
from unlearn_core.problems.registry import register_modality
from unlearn_core.report.page import report_html
from unlearn_core.runs import registry as kind_registry
from unlearn_core.runs.kind import RunKind
from unlearn_core.runs.registry import register_kind
from unlearn_core.spec.kinds import KindSchema
from unlearn_core.spec.measures import Measure
from unlearn_core.spec.modalities import ModalitySchema, table_of
from unlearn_core.stages import NO_CACHE, stage_key
from unlearn_core.store.datasets import open_dataset
from unlearn_core.store.files import Folder

pytestmark = pytest.mark.usefixtures("registries_put_back")


class CountSchema(KindSchema):
    name, forgets = "count", False


class CountKind(RunKind):
    schema = CountSchema()

    def validate(self, spec, workspace):
        return spec

    def estimate(self, spec, workspace, device):
        return Estimate.of({"Count": 7})

    def run(self, spec, context):
        context.record_setting(spec)
        data = context.dataset(spec)
        counts = np.bincount(data.labels[data.splits["train"]]).tolist()
        context.recorder.add(summary={"counts": dict(zip(data.classes, counts, strict=True))})


def class_counts(scene):
    counts = scene.run.summary["counts"]
    yield Panel("Samples by class", "Of the training split.", go.Figure(go.Bar(x=list(counts), y=[*counts.values()])))


class CountFigures(FigureList):
    reported = (class_counts,)

    def summary_tables(self, run):
        cells = pd.DataFrame([{name: str(count) for name, count in run.summary["counts"].items()}])
        return [ResultTable("The counts", cells, "")]


def test_two_figures_cannot_share_a_name():
    def measures(scene):
        yield Panel("Mine", "", None)

    figures = FigureList()
    figures.others = (measures,)
    register_figures(figures, "count")
    with pytest.raises(ValueError, match="Two figures are called measures"):
        named_figures()


def test_a_kind_of_run_is_added_by_registering_it(store, tmp_path, capsys):
    spec = write_files(tmp_path, {"count.toml": b'kind = "count"\n[data]\ntrain_per_class = 16\nimage_size = 8\n'})
    with pytest.raises(InputError, match="'count' is not known"):
        run(spec / "count.toml")
    register_kind(CountKind())
    register_figures(CountFigures(), "count")
    result = run(spec / "count.toml")
    assert (result.name, set(result.summary["counts"].values())) == ("count on fashion-shortcut", {16})
    assert "method" not in result.spec
    assert main(["show", result.id]) == main(["run", str(spec / "count.toml"), "--estimate"]) == 0
    assert "The counts" in (printed := capsys.readouterr().out) and "about 7" in printed
    assert "Samples by class" in report_html(store, result.id)
    with pytest.raises(InputError, match="forget: has no effect on this kind of run"):
        run(spec / "count.toml", {"forget.fraction": 0.1})


# A regression: points on a line, and a few to forget that lie far above it.
ERRORS = {key: Measure(key, "The mean squared error.", "", False) for key in ("forget_loss", "retain_loss")}


class LineSchema(ModalitySchema):
    name = "line"

    def claims(self, values):
        return str(table_of(values, "data").get("source")).endswith(".line")

    def request_words(self, spec):
        return "the outliers"

    def measures(self, values):
        return ERRORS

    def trial_measures(self, values):
        return ERRORS

    def usual_goal(self, spec):
        return "forget_loss >= 1", "min retain_loss"


class Squares:
    def losses(self, model, batch):
        return (model(batch.inputs)[:, 0] - batch.labels) ** 2

    def scores(self, model, batch):
        return Scores(losses := self.losses(model, batch), losses > 24)

    def choices(self, model, batch):
        return 2


class LineModality(Modality):
    schema = LineSchema()

    def validate(self, spec, workspace):
        return spec

    def estimate(self, spec, workspace, device):
        return Estimate.of({FORGETTING: 1})

    def open(self, spec, workspace, device, recorder, previous):
        return LineProblem(spec, np.loadtxt(spec.data.source, np.float32), device, workspace.cache, recorder)


class LineProblem(Problem):
    forget_count, request_digest = 4, "the first four"

    def __init__(self, spec, points, device, cache=NO_CACHE, monitor=SILENT):
        super().__init__(spec, device, cache, monitor)
        self.points, tensor = points, torch.from_numpy(points)
        every = Examples(lambda rows: (tensor[rows, :1], tensor[rows, 1]), torch.arange(len(points)))
        self.forget, self.retain = every.subset(every.rows[:4]), every.subset(every.rows[4:])

    def portable(self):
        return partial(LineProblem, self.spec, self.points)

    def splits(self):
        ids = list(map(str, range(len(self.points))))
        return pd.DataFrame({"id": ids, "split": "train"}), ids[:4]

    def original_plan(self, device_type):
        return self._plan(0)

    def reference_plans(self, device_type):
        return [self._plan(4)]

    def _plan(self, first):
        key = stage_key("line", {"points": self.points[first:].tolist()})
        return TrainingPlan("Fitting", 0, key, map(str, range(first, len(self.points))), slice(first, None))

    def train(self, plan):
        slope, offset = np.polyfit(*self.points[plan.subset].T, 1)
        return {"weight": np.float32([[slope]]), "bias": np.float32([offset])}, 0.1

    def load(self, plan, weights):
        return TrainedModel(load_weights(torch.nn.Linear(1, 1), weights), plan.key)

    def prepare(self, original, settings, seed):
        goal = Goal(of_samples=True, unseen_loss=24.0)
        job = make_job(original.model, Squares(), settings, self.forget, self.retain, goal=goal, seed=seed)
        return PreparedJob(job, prepare(job), 0.0)

    def errors(self, model):
        return {
            key: score(Squares(), model, part).loss
            for key, part in zip(ERRORS, (self.forget, self.retain), strict=True)
        }

    def evaluation(self, recorder):
        return LineEvaluation(self)

    def validator(self, original):
        return LineValidator(original, self)


class LineEvaluation(Evaluation):
    def __init__(self, problem):
        self.problem, self.found = problem, {}

    def add(self, key, model):
        self.found[key] = self.problem.errors(model.model)

    def metrics(self):
        return self.found


class LineValidator(Validator):
    data_digest = "line"

    def __init__(self, original, problem):
        self.original, self.problem = original, problem

    def predict(self, model):
        return self.problem.errors(model)

    def metrics(self, predictions, references):
        return dict(predictions)

    def prepare(self, spec, seed):
        return self.problem.prepare(self.original, spec.method, seed)

    def retained_accuracy(self, model):
        return score(Squares(), model, self.problem.retain).accuracy

    def portable(self):
        return partial(LineValidator, self.original)


def test_a_modality_gets_unlearning_comparisons_and_studies_by_registering_it(store, tmp_path):
    x = np.linspace(-1, 1, 40)
    np.savetxt(path := tmp_path / "points.line", np.stack([x, 2 * x + 5 * (np.arange(40) < 4)], 1))
    register_modality(LineModality())
    method = {"name": "gradient-ascent", "steps": 30, "learning_rate": 0.05, "stop": "budget"}
    spec = {"data": {"source": str(path)}, "device": "cpu"}

    single = run({**spec, "method": method})
    original, unlearned, retrained = (single.metrics[role] for role in ("original", "unlearned", "retrained"))
    assert retrained == pytest.approx({"forget_loss": 25, "retain_loss": 0}, abs=1e-4)
    assert unlearned["forget_loss"] > original["forget_loss"]
    assert single.modality == "line" and single.name.endswith("forgets the outliers")
    assert "Beside retraining" in report_html(store, single.id)

    compared = run({**spec, "kind": "compare", "compare": {"methods": ["none", method], "seeds": 1, "terms": ["own"]}})
    means = [row["mean"]["forget_loss"] for row in compared.summary["table"]]
    assert means == pytest.approx([original["forget_loss"], unlearned["forget_loss"]])
    assert "forget_loss" in report_html(store, compared.id)

    tune = {"search": "list", "points": [{"learning_rate": 0.01}, {"learning_rate": 0.05}], "confirm": 1}
    study = run({**spec, "kind": "tune", "method": method, "tune": {**tune, "objectives": ["max forget_loss"]}})
    assert study.summary["chosen"]["settings"] == {"learning_rate": 0.05}
    assert study.summary["confirmed"]["unlearned"]["forget_loss"] == pytest.approx(unlearned["forget_loss"], rel=0.2)


def test_a_problem_needs_no_store(store, tmp_path, monkeypatch):
    stored, spec = run("cupid-fashion", {**TOY, "device": "cpu"}), validated(toy_spec({"device": "cpu"}), store)
    data = open_dataset(spec.data, spec.seed, store)
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(unused := tmp_path / "no store"))
    problem = ClassificationProblem(spec, data, resolve_request(spec.forget, data, spec.seed), CPU)
    plan = problem.original_plan("cpu")
    original = problem.load(plan, problem.train(plan)[0])
    prepared = problem.prepare(original, spec.method, stored.provenance["seeds"]["method"])
    evaluation = problem.evaluation(Recorder(Folder(Path(tmp_path))))
    evaluation.add(("original", 0), original)
    unlearned = run_steps(prepared.job, prepared.preparation).model
    assert evaluation.metrics()["original", 0]["retain_accuracy"] == stored.metrics["original"]["retain_accuracy"]
    theirs = store.runs.files(stored.id).read_arrays("unlearned")
    assert all(np.allclose(theirs[name], value, atol=1e-6) for name, value in weights_of(unlearned).items())
    assert not unused.exists()


def test_a_run_reads_its_table_once_and_is_validated_once(store, tmp_path, monkeypatch):
    rows = "\n".join(["size,label", *(f"{number / 7},{number % 2}" for number in range(80))])
    path, calls = write_files(tmp_path, {"rows.csv": rows.encode()}) / "rows.csv", []

    def counted(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or function(*given))

    counted(sources, "open_tree")
    counted(type(kind_registry.kind_named("unlearn")), "validate")
    spec = {"data": {"source": str(path)}, "forget": {"fraction": 0.1}, "recipe": {"epochs": 1}}
    run(spec, {"method.name": "none", "reference.seeds": 1})
    assert calls == ["validate", "open_tree"]
