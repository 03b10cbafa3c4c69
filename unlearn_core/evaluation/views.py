"""What an audit can show besides its verdict. Each view is worked out for every model, when somebody asks for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.full_audit import Evidence
from unlearn_core.evaluation.measures import ORIGINAL, ModelKey
from unlearn_core.evaluation.relearning import CURVE_STEPS, relearn
from unlearn_core.evaluation.representations import mapped_rows, represent
from unlearn_core.evaluation.similarity import cka
from unlearn_core.geometry.adversarial import Ball, ascent
from unlearn_core.models.bundle import are_continuous
from unlearn_core.models.examples import Examples
from unlearn_core.models.modes import inspected
from unlearn_core.models.task import Classification, margins, score
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.inspections import AuditViewName


@dataclass(frozen=True, eq=False)
class Views:
    case: AuditCase
    examples: Examples  # every row of the data
    limits: tuple[Tensor, Tensor] | None  # of an image's values
    repainted: Mapping[str, Examples]  # forgotten images on each other background, if their objects are known
    relearning_rate: float

    def examine(self, view: AuditViewName, model: nn.Module, monitor: Monitor) -> Evidence:
        case, examples, rate = self.case, self.examples, self.relearning_rate
        if view == "relearning":
            return {way: relearn(way, model, examples, case, rate, at, monitor) for way, at in CURVE_STEPS.items()}
        if view == "representations":
            return represent(model, examples, case)
        attacked = examples.subset(case.some(case.forgotten, SAMPLES, "pgd"))
        return {
            "pgd": under_pgd(model, attacked, self.limits, monitor),
            "backgrounds": on_backgrounds(model, self.repainted),
        }

    def tables(self, view: AuditViewName, evidence: Mapping[ModelKey, Evidence]) -> dict[str, pd.DataFrame]:
        def stacked(rows_of: Callable[[ModelKey], pd.DataFrame]) -> pd.DataFrame:
            return pd.concat([rows_of(key).assign(role=key[0], number=key[1]) for key in evidence], ignore_index=True)

        def curves(key: ModelKey) -> pd.DataFrame:
            columns = ["step", "accuracy", "auc"]
            return pd.concat([pd.DataFrame(evidence[key][way], columns=columns).assign(way=way) for way in CURVE_STEPS])

        if view == "relearning":
            return {"relearning": stacked(curves)}
        if view == "representations":
            return {
                "probe": stacked(lambda key: pd.DataFrame({"accuracy": [float(evidence[key]["probe"])]})),
                "cka": stacked(lambda key: _similarities(key, evidence)),
                "embeddings": stacked(lambda key: self._mapped(evidence[key]["map"])).query("number <= 1"),
            }
        return {
            "pgd": stacked(lambda key: pd.DataFrame(evidence[key]["pgd"], columns=["radius", "away", "toward"])),
            "backgrounds": stacked(
                lambda key: pd.DataFrame({"background": list(self.repainted), "accuracy": evidence[key]["backgrounds"]})
            ),
        }

    def _mapped(self, components: np.ndarray) -> pd.DataFrame:
        data, rows = self.case.data, mapped_rows(self.case)
        named = {
            "id": data.ids[rows],
            "class": np.array(data.classes)[data.labels[rows]],
            "forgotten": np.isin(rows, self.case.forgotten),
        }
        return pd.DataFrame({**named, "components": list(components)})


def _similarities(key: ModelKey, evidence: Mapping[ModelKey, Evidence]) -> pd.DataFrame:
    """By layer, to the original and on average to the retrained models other than itself."""
    references = [theirs for other, theirs in evidence.items() if other[0] == "retrained" and other != key]
    rows = [
        {
            "layer": name.split("/", 2)[2],
            "to_original": cka(evidence[key][name], evidence[ORIGINAL][name]),
            "to_retrained": np.mean([cka(evidence[key][name], theirs[name]) for theirs in references] or np.nan),
        }
        for name in sorted(evidence[key])
        if name.startswith("layer/") and all(name in each for each in evidence.values())
    ]
    return pd.DataFrame(rows, columns=["layer", "to_original", "to_retrained"])


SAMPLES = 128
# In 255ths of a pixel's range; for a table, in standard deviations.
_PIXEL_RADII, _FEATURE_RADII = (2, 4, 8), (0.1, 0.25, 0.5)
_STEPS, _BATCH = 10, 64


def under_pgd(
    model: nn.Module, examples: Examples, limits: tuple[Tensor, Tensor] | None, monitor: Monitor = SILENT
) -> np.ndarray:
    """A row for each radius: the radius, and the accuracy when pushed away from the true class and toward it."""
    clean = score(Classification(), model, examples).accuracy
    rows = [[0, clean, clean]]
    if not are_continuous(examples.first_inputs()):  # tokens cannot be nudged
        return np.empty((0, 3))
    with inspected(model) as copy:
        copy.requires_grad_(False)
        for radius in _PIXEL_RADII if limits else _FEATURE_RADII:
            scaled = radius / 255 if limits else radius
            rows.append([radius, *(_accuracy(copy, examples, sign, scaled, limits, monitor) for sign in (1, -1))])
    return np.array(rows, np.float64)


def on_backgrounds(model: nn.Module, repainted: Mapping[str, Examples]) -> np.ndarray:
    return np.array([score(Classification(), model, examples).accuracy for examples in repainted.values()])


def _accuracy(
    model: nn.Module,
    examples: Examples,
    sign: int,
    radius: float,
    limits: tuple[Tensor, Tensor] | None,
    monitor: Monitor,
) -> float:
    right = 0
    for batch in examples.batches(_BATCH):
        # The margin, since a confident model's loss has no gradient left in float32.
        def objective(logits: Tensor, labels: Tensor = batch.labels) -> Tensor:
            return sign * margins(logits, labels)

        path = ascent(
            model, lambda logits: objective(logits).sum(), Ball(batch.inputs, radius, limits), batch.inputs, _STEPS
        )
        met = [model(batch.inputs), *(logits for _, logits in path)]
        best = torch.stack(list(map(objective, met))).argmax(0, keepdim=True)
        right += int((torch.stack(met).argmax(2).gather(0, best) == batch.labels).sum())
        monitor.advance(0)
    return right / len(examples)
