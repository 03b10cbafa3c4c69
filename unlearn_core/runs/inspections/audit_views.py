"""Working out the views of a full audit from what its run has stored."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from unlearn_core.data import fashion
from unlearn_core.data.request import Forgotten, Request
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.full_audit import Evidence
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey
from unlearn_core.evaluation.views import Views
from unlearn_core.models.examples import Examples
from unlearn_core.models.inputs import image_examples
from unlearn_core.monitor import SILENT, Monitor, Relay
from unlearn_core.runs.inspections.reopening import ReopenedRun, reopen
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.inspections import AUDIT_VIEWS, AuditView, AuditViewName
from unlearn_core.spec.model import ModelSpec
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store

_REPAINTED_SAMPLES = 200


def fill(opened: ReopenedRun, asked: AuditView, arrays: dict[str, np.ndarray]) -> Iterator[float]:
    """Compute the audit's views as an inspection. The results are tables among the run's derived files."""
    return _work_out(opened, asked.view, opened.derived, SILENT)


def complete_views(store: Store, run_id: str, monitor: Monitor = SILENT, folder: Folder | None = None) -> None:
    """Works out those that a run with a verdict lacks, into `folder` or else among its derived files."""
    missing = [view for view in AUDIT_VIEWS if not store.runs.has_tables(run_id, AUDIT_VIEWS[view])]
    if missing and store.runs.files(run_id).has("audit_case"):
        opened = reopen(store, run_id)
        monitor.begin("Working out the audit's views", len(missing))
        for view in missing:
            list(_work_out(opened, view, folder or store.runs.derived(run_id), Relay(monitor)))
            monitor.advance()


def _work_out(opened: ReopenedRun, view: AuditViewName, folder: Folder, monitor: Monitor) -> Iterator[float]:
    rows = opened.files.read_arrays("audit_case")
    about = {key: json.loads(value) for key, value in opened.files.read_notes("audit_case").items()}
    so_far = Forgotten(rows.pop("so_far"), about["classes_so_far"])
    fields: dict[str, Any] = {**rows, "classes": about["classes"], "so_far": so_far, "warnings": []}
    case = AuditCase(opened.data, Request(**fields), about["seed"])
    views = Views(
        case, opened.inputs.examples, opened.inputs.limits, _repainted(opened, case), about["relearning_rate"]
    )
    evidence: dict[ModelKey, Evidence] = {}
    references = [("retrained", number + 1) for number in range(len(opened.result.references))]
    for key in (ORIGINAL, UNLEARNED, *references):
        yield len(evidence) / (2 + len(references))
        if (model := opened.load(key)) is not None:
            evidence[key] = views.examine(view, model, monitor)
    for name, table in views.tables(view, evidence).items():
        folder.write_table(name, table)


def _repainted(opened: ReopenedRun, case: AuditCase) -> dict[str, Examples]:
    if opened.result.spec["data"]["source"] not in BUILT_IN_SOURCES:
        return {}
    data, rows = opened.data, case.some(case.forgotten, _REPAINTED_SAMPLES, "backgrounds")
    versions = fashion.on_each_background(data, rows)
    model = ModelSpec.parse(opened.result.spec["model"])
    sets = {name: replace(data, inputs=pixels, labels=data.labels[rows]) for name, pixels in versions.items()}
    return {name: image_examples(each, opened.device, model) for name, each in sets.items()}
