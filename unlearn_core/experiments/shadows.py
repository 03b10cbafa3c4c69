"""U-LiRA's shadow models: each is trained by the recipe on a forget set of its own, and unlearned by the method."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from unlearn_core.audit.attacks import column
from unlearn_core.audit.case import Case
from unlearn_core.audit.likelihood_ratio import log_ratio, plan
from unlearn_core.audit.measures import ORIGINAL, ModelKey, Outputs
from unlearn_core.data.dataset import Rows
from unlearn_core.data.request import Request
from unlearn_core.experiments.executor import Task
from unlearn_core.experiments.trainings import training_on
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.experiments.workshop import Workshop
from unlearn_core.methods.loop import run_steps
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.seeds import derive_seed


def ulira_scores(bench: Workbench, case: Case, models: Mapping[ModelKey, Outputs]) -> pd.DataFrame:
    """By id. The original is set against the shadows as trained, and the other models against the unlearned ones."""
    spec, count = bench.spec, bench.spec.audit.shadows
    planned, before = plan(case, count), []
    targets = planned.targets
    if not len(targets):
        bench.recorder.warn(["U-LiRA was left out: no test sample has the class and group of a forgotten one."])
        return pd.DataFrame(index=pd.Index([], dtype=str))
    trainings = [
        training_on(
            spec,
            bench.data,
            bench.executor.device_type,
            f"Shadow model {number} of {count}",
            np.union1d(bench.request.retain, forget),
            derive_seed(spec.seed, f"shadow/{number}"),
        )
        for number, forget in enumerate(planned.forget_sets, 1)
    ]
    bench.models.hand_out(trainings)

    def tasks() -> Iterator[Task[NDArray[np.float64]]]:
        for number, (training, forget) in enumerate(zip(trainings, planned.forget_sets, strict=True)):
            shadow, request = bench.models.trained(training), replace(bench.request, forget=forget)
            before.append(shadow.outputs.confidence(targets))
            bench.recorder.begin(f"{training.label} forgets", 1)
            seed = derive_seed(training.seed, "method")
            yield Task(number, _confidence_after, (weights_of(shadow.model), shadow.key, request, seed, targets))

    after = [each for _, each in sorted(bench.executor.results(bench.shop.kit, tasks(), bench.recorder))]
    scores = {
        column("ulira", key): log_ratio(
            each.confidence(targets), np.array(before if key == ORIGINAL else after), planned.inside
        )
        for key, each in models.items()
    }
    return pd.DataFrame(scores, index=bench.data.ids[targets])


def _confidence_after(
    shop: Workshop, weights: Weights, key: str, request: Request, seed: int, targets: Rows
) -> NDArray[np.float64]:
    prepared = shop.prepared(shop.load(weights), key, request, shop.spec.method, seed, shop.site.monitor)
    return shop.outputs(run_steps(prepared.job, prepared.preparation).model, targets).confidence(targets)
