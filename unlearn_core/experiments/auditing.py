"""`audit.level = "full"`: examines every model of a run, and reaches the verdict."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from unlearn_core.audit import full
from unlearn_core.audit.case import Case
from unlearn_core.audit.measures import ModelKey, Outputs
from unlearn_core.audit.verdict import Judgement
from unlearn_core.data.dataset import digest_of
from unlearn_core.experiments.audit_views import save_case
from unlearn_core.experiments.shadows import ulira_scores
from unlearn_core.experiments.supply import Evaluated
from unlearn_core.experiments.trainings import reference_trainings
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.monitor import Relay
from unlearn_core.store.cache import stage_key


class Auditor:
    """Takes the models one at a time, so that they need not all be in memory."""

    def __init__(self, bench: Workbench, case: Case) -> None:
        self._bench, spec, request = bench, bench.spec, bench.request
        self._examination = full.Examination(case, bench.examples, spec.relearning_rate())
        trainings = reference_trainings(spec, bench.data, request, bench.executor.device_type)
        save_case(bench.recorder.files, case, spec.relearning_rate(), [each.key for each in trainings])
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

    def conclude(self, outputs: Mapping[ModelKey, Outputs], scores: pd.DataFrame) -> Judgement:
        bench, examination = self._bench, self._examination
        evidence = {key: self._evidence[key] for key in outputs}
        if bench.spec.audit.shadows:
            scores = scores.join(ulira_scores(bench, examination.case, outputs), on="id")
            bench.recorder.files.write_table("scores", scores)
        return examination.judgement(outputs, evidence, scores)
