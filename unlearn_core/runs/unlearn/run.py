"""Makes the original forget, and compares it with models that were retrained without the data."""

import pandas as pd

from unlearn_core.errors import InputError
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, by_role
from unlearn_core.methods.job import Notes
from unlearn_core.methods.loop import Stepped, controller_target, run_steps
from unlearn_core.problems.problem import PreparedJob, TrainedModel
from unlearn_core.runs.compare.leaderboard import method_summary
from unlearn_core.runs.context import RunContext
from unlearn_core.runs.inspections import suspects
from unlearn_core.runs.inspections.audit_views import complete_views
from unlearn_core.runs.inspections.reopening import reopen
from unlearn_core.runs.provider import mean_seconds
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.inspections import AUDIT_VIEWS, ROLES, Suspicion
from unlearn_core.spec.measures import Metrics
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.disk import remove
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result


def run_exploration(spec: Spec, context: RunContext) -> None:
    """Stops where the method has looked at the original, before its first step."""
    _Unlearning(spec, context).prepare()


def run_search(spec: Spec, context: RunContext) -> None:
    """Measures the original, and checks its labels. The other questions about suspects are asked later."""
    _Unlearning(spec, context)
    opened = reopen(context.store, context.recorder.run_id)
    table = suspects.table_of(opened, Suspicion(), context.recorder)
    groups = {} if opened.data.groups is None else {"group": opened.data.groups[table.index]}
    context.recorder.files.write_table("suspects", table.assign(**groups).reset_index(drop=True))
    context.recorder.add(summary={"searched_samples": len(table), "flagged_samples": int(table["flagged"].sum())})


def run_unlearning(spec: Spec, context: RunContext, *, keep_path: bool = False) -> None:
    """`keep_path` also records the metrics at some earlier steps, for a comparison's trade-off curves."""
    run, recorder = _Unlearning(spec, context), context.recorder
    last_step = run.forget(keep_path=keep_path)
    run.evaluation.audit(ORIGINAL, run.original)
    metrics = run.compare_with_retraining()  # last, since all the rest is on the screen while these models train
    if keep_path:
        points = [*run.evaluation.path(), {**last_step, **metrics["unlearned"]}]
        recorder.files.write_table("path", pd.DataFrame(points, dtype=float))
    run.evaluation.conclude(metrics, run.models)
    if spec.audit.views:
        complete_views(context.store, recorder.run_id, recorder, recorder.files)


def run_audit(spec: Spec, context: RunContext, audited: Result) -> None:
    """Audits the very weights of a finished run, which takes the findings once all of them are there."""
    runs, recorder = context.store.runs, context.recorder
    files = runs.files(audited.id)
    run = _Unlearning(spec, context, files)
    is_same_request = recorder.files.read_table("forgotten").equals(files.read_table("forgotten"))
    if not is_same_request or recorder.found("provenance")["data_digest"] != audited.provenance["data_digest"]:
        raise InputError("The data or the list to forget has changed since this run. Repeat the run, and audit that.")
    run.take_unlearned(audited, files)
    run.evaluation.audit(ORIGINAL, run.original)
    run.evaluation.conclude(run.compare_with_retraining(), run.models)
    recorder.check()

    for role in filter(files.has, ROLES):
        remove(recorder.files.arrays_path(role))
    for table in (table for tables in AUDIT_VIEWS.values() for table in tables):
        remove(runs.derived(audited.id).table_path(table))
    old, new = runs.findings(audited.id), recorder.findings
    findings = old | {
        "metrics": old["metrics"] | new["metrics"],
        "references": new["references"] or old.get("references", []),
        "summary": {key: value for key, value in old["summary"].items() if key != "references_needed"} | new["summary"],
        "seconds": old["seconds"] | {"retrain": new["seconds"].get("retrain") or old["seconds"]["retrain"]},
        "warnings": list(dict.fromkeys([*audited.warnings, *new["warnings"]])),
        "provenance": old["provenance"] | {"audit": recorder.run_id},
    }
    tables = {name: spec.to_dict()[name] for name in ("audit", "reference")}
    runs.absorb(audited.id, recorder.run_id, audited.spec | tables, findings)


class _Unlearning:
    def __init__(self, spec: Spec, context: RunContext, finished: Folder | None = None) -> None:
        """`finished` has the files of a run whose original this is."""
        self._spec, self._recorder = spec, context.recorder
        self.models = context.open(spec)
        self.evaluation = self.models.problem.evaluation(self._recorder)
        self.original = self.models.problem.stored_model(finished, "original") if finished else self.models.original()
        self.models.save("original", self.original)
        splits, forgotten = self.models.problem.splits()
        self._recorder.files.write_table("splits", splits)
        self._recorder.files.write_table("forgotten", pd.DataFrame({"id": forgotten}))
        self.evaluation.add(ORIGINAL, self.original)
        self._recorder.add(
            metrics={"original": self.evaluation.metrics()[ORIGINAL]}, seconds={"train": self.original.seconds}
        )

    def prepare(self) -> PreparedJob:
        seed = self.models.seeds["method"] = derive_seed(self._spec.seed_for("method_seed"), "method")
        prepared = self.models.problem.prepare(self.original, self._spec.method, seed)
        self.evaluation.add_preparation(prepared)
        self._recorder.add(summary={"unseen_loss": prepared.job.goal.unseen_loss})
        return prepared

    def forget(self, *, keep_path: bool) -> Metrics:
        """Returns the last step's number and seconds. The model is not returned, so that its memory is freed."""
        evaluation, method, prepared = self.evaluation, self._spec.method, self.prepare()
        self._recorder.add(summary={"forget_target": controller_target(prepared.job)})
        stepped = run_steps(prepared.job, prepared.preparation, evaluation.observer(keep_path=keep_path))
        steps, unlearned = len(stepped.traces["step"]) - 1, TrainedModel(stepped.model, source=self.original.source)
        evaluation.add_steps(stepped)
        evaluation.add(UNLEARNED, unlearned)
        self.models.save("unlearned", unlearned)
        # Loading a checkpoint is not what making it cost.
        seconds = dict(method)["seconds"] if "checkpoint" in method.needs else prepared.seconds + stepped.seconds
        self._recorder.add(
            summary={"steps": steps, "method": method_summary(method)},
            seconds={"unlearn": seconds, "retrain": None},
            warnings=stepped.warnings,
            provenance={"shortfall": stepped.shortfall},
        )
        self._metrics = self._publish()
        evaluation.audit(UNLEARNED, unlearned)
        return {"step": steps, "seconds": seconds if steps else 0.0}

    def take_unlearned(self, run: Result, files: Folder) -> None:
        """In place of `forget`."""
        unlearned = self.models.problem.stored_model(files, "unlearned")
        notes = Notes(bool(run.summary.get("exact")), run.summary.get("account"))
        self.evaluation.add_steps(Stepped(unlearned.model, {}, [], 0, run.provenance.get("shortfall"), notes))
        self.evaluation.add(UNLEARNED, unlearned)
        self._metrics = self._publish()
        self.evaluation.audit(UNLEARNED, unlearned)

    def compare_with_retraining(self) -> dict[str, Metrics]:
        """Returns the final metrics, by role."""
        costs: list[float | None] = []
        for reference in self.models.references():
            costs.append(reference.seconds)
            self.evaluation.add(key := ("retrained", len(costs)), reference)
            if len(costs) == 1:  # the one that the screens look into
                self.models.save("retrained", reference)
            self.evaluation.audit(key, reference)
            del reference  # before the next one is loaded
        if not costs:
            return self._metrics
        self._recorder.add(seconds={"retrain": mean_seconds(costs)})
        return self._publish()

    def _publish(self) -> dict[str, Metrics]:
        metrics, references = by_role(self.evaluation.metrics())
        self.evaluation.publish(metrics)
        self._recorder.add(metrics=metrics, references=references)
        return metrics
