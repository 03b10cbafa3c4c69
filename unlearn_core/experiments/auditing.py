"""`audit.level = "full"`: examines every model of a run, and records the tables and the verdict."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from unlearn_core.audit import full
from unlearn_core.audit.case import Case, case_of
from unlearn_core.audit.measures import ModelKey, Outputs
from unlearn_core.data import fashion
from unlearn_core.data.dataset import digest_of
from unlearn_core.experiments.shadows import ulira_scores
from unlearn_core.experiments.supply import Evaluated
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.models.examples import Examples
from unlearn_core.models.images import image_examples
from unlearn_core.monitor import Relay
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.store.cache import stage_key

_REPAINTED_SAMPLES = 200


class Auditor:
    """Takes the models one at a time, so that they need not all be in memory."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, spec, request = bench, bench.spec, bench.request
        case = case_of(bench.data, request, derive_seed(spec.seed, "audit"))
        self._examination = full.Examination(
            case, bench.examples, bench.inputs.limits, _repainted(bench, case), spec.relearning_rate()
        )
        rows = (request.forget, request.retain, request.retain_test, case.forgotten, case.rivals)
        self._given = {
            "version": full.VERSION,
            "seed": case.seed,
            "rate": spec.relearning_rate(),
            "classes": [request.classes, request.so_far.classes],
            "rows": list(map(digest_of, rows)),
            "groups": None if bench.data.groups is None else digest_of(bench.data.groups),
        }
        self._evidence: dict[ModelKey, full.Evidence] = {}

    def examine(self, key: ModelKey, evaluated: Evaluated) -> None:
        recorder = self._bench.recorder
        recorder.begin(f"Auditing retrained model {key[1]}" if key[1] else f"Auditing the {key[0]} model", 1)
        examine = partial(self._examination.examine, evaluated.model, Relay(recorder))
        if evaluated.key:
            stage = stage_key("audit", {**self._given, "weights": evaluated.key})
            self._evidence[key] = self._bench.shop.cache.arrays(stage, examine, recorder).value
        else:
            self._evidence[key] = examine()

    def conclude(self, outputs: Mapping[ModelKey, Outputs], scores: pd.DataFrame) -> None:
        bench, examination = self._bench, self._examination
        evidence = {key: self._evidence[key] for key in outputs}
        for name, table in examination.tables(evidence).items():
            bench.recorder.files.write_table(name, table)
        if bench.spec.audit.shadows:
            scores = scores.join(ulira_scores(bench, examination.case, outputs), on="id")
            bench.recorder.files.write_table("scores", scores)
        judgement = examination.judgement(outputs, evidence, scores)
        tests = [finding.to_dict() for finding in judgement.findings]
        bench.recorder.add(summary={"verdict": judgement.verdict, "evidence": judgement.evidence, "tests": tests})


def _repainted(bench: Workbench, case: Case) -> dict[str, Examples]:
    if bench.spec.data.source not in BUILT_IN_SOURCES:
        return {}
    data, rows = bench.data, case.some(case.forgotten, _REPAINTED_SAMPLES, "backgrounds")
    versions = fashion.on_each_background(data, rows)
    sets = {name: replace(data, inputs=pixels, labels=data.labels[rows]) for name, pixels in versions.items()}
    return {name: image_examples(each, bench.device, bench.spec.model) for name, each in sets.items()}
