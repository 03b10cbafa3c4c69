"""What an audit can show besides its verdict. Each view is worked out for every model, when somebody asks for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor, nn

from unlearn_core.audit import robustness
from unlearn_core.audit.case import Case
from unlearn_core.audit.full import Evidence
from unlearn_core.audit.measures import ORIGINAL, ModelKey
from unlearn_core.audit.relearning import CURVE_STEPS, relearn
from unlearn_core.audit.representations import mapped_rows, represent
from unlearn_core.audit.similarity import cka
from unlearn_core.models.examples import Examples
from unlearn_core.monitor import Monitor
from unlearn_core.spec.inspections import AuditViewName


@dataclass(frozen=True, eq=False)
class Views:
    case: Case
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
        attacked = examples.subset(case.some(case.forgotten, robustness.SAMPLES, "pgd"))
        return {
            "pgd": robustness.under_pgd(model, attacked, self.limits, monitor),
            "backgrounds": robustness.on_backgrounds(model, self.repainted),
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
