"""Working out the views of a full audit from what its run has stored."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import nn

from unlearn_core.data import fashion
from unlearn_core.data.request import Forgotten, Request
from unlearn_core.errors import InputError
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.full_audit import Evidence
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey
from unlearn_core.evaluation.views import Views
from unlearn_core.models.examples import Examples
from unlearn_core.models.inputs import image_examples
from unlearn_core.models.pruning import attach_masks
from unlearn_core.monitor import SILENT, Monitor, Relay
from unlearn_core.problems.classification.networks import as_arrays
from unlearn_core.runs.inspections.reopening import ReopenedRun, reopen
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.inspections import AUDIT_VIEWS, AuditView, AuditViewName
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store

_REPAINTED_SAMPLES = 200


def fill(opened: ReopenedRun, asked: AuditView, arrays: dict[str, np.ndarray]) -> Iterator[float]:
    """Compute the audit's views as an inspection. The results are tables among the run's derived files."""
    return _work_out(opened, asked.view, opened.store.runs.derived(opened.result.id), SILENT)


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
    case = AuditCase(opened.data, Request(about["classes"], **rows, so_far=so_far, warnings=[]), about["seed"])
    views = Views(
        case, opened.inputs.examples, opened.inputs.limits, _repainted(opened, case), about["relearning_rate"]
    )
    evidence: dict[ModelKey, Evidence] = {}
    for key, model in _models(opened, about["references"]):
        yield len(evidence) / (2 + len(opened.result.references))
        evidence[key] = views.examine(view, model, monitor)
    for name, table in views.tables(view, evidence).items():
        folder.write_table(name, table)


def _models(opened: ReopenedRun, reference_keys: list[str]) -> Iterator[tuple[ModelKey, nn.Module]]:
    """The run holds the first retrained model. The others count if they are still in the cache, or in their files."""
    for key in (ORIGINAL, UNLEARNED):
        model = opened.network.holding(opened.files.read_arrays(key[0]), opened.device)
        attach_masks(model, opened.files.read_arrays("masks") if opened.files.has("masks") else {})
        yield key, model
    if opened.files.has("retrained"):
        yield ("retrained", 1), opened.model("retrained")
    paths = opened.result.spec["reference"]["checkpoints"]
    for number, source in list(enumerate([*paths, *reference_keys], 1))[1:]:
        with suppress(InputError):
            if number <= len(paths):
                weights = as_arrays(opened.network.fitted(source, "reference.checkpoints").weights)
            else:
                weights = opened.store.cache.arrays_if_whole(source)
            if weights:
                yield ("retrained", number), opened.network.holding(weights, opened.device)


def _repainted(opened: ReopenedRun, case: AuditCase) -> dict[str, Examples]:
    if opened.result.spec["data"]["source"] not in BUILT_IN_SOURCES:
        return {}
    data, rows = opened.data, case.some(case.forgotten, _REPAINTED_SAMPLES, "backgrounds")
    versions = fashion.on_each_background(data, rows)
    sets = {name: replace(data, inputs=pixels, labels=data.labels[rows]) for name, pixels in versions.items()}
    return {name: image_examples(each, opened.device, opened.network.spec) for name, each in sets.items()}
