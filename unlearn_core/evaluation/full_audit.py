"""The tests behind a verdict: the same examination of every model, and the readings side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import nn

from unlearn_core.evaluation.attack_scores import Attack, models_in
from unlearn_core.evaluation.case import AuditCase
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey, Outputs, total_variation
from unlearn_core.evaluation.recognition import recognition_auc, separation
from unlearn_core.evaluation.relearning import RESURFACING_STEPS, relearn
from unlearn_core.evaluation.representations import class_grams
from unlearn_core.evaluation.similarity import cka
from unlearn_core.evaluation.verdict import Judgement, ScoresOnTest, judge
from unlearn_core.models.examples import Examples
from unlearn_core.monitor import SILENT, Monitor

# Raise this when a change alters what `examine` returns.
VERSION = 2
# The verdict reads how much has come back after this many steps.
_AFTER = {"few": 10, "retained": RESURFACING_STEPS}

Evidence = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class FullAudit:
    case: AuditCase
    examples: Examples  # every row of the data
    relearning_rate: float

    def examine(self, key: ModelKey, model: nn.Module, monitor: Monitor = SILENT) -> Evidence:
        """What the verdict needs of a model besides its answers."""
        case, way = self.case, "few" if self.case.request.classes else "retained"
        curve = relearn(way, model, self.examples, case, self.relearning_rate, (_AFTER[way],), monitor)
        return {"relearned": curve[0, 2:], **(class_grams(model, self.examples, case) if case.request.classes else {})}

    def judgement(
        self, outputs: Mapping[ModelKey, Outputs], evidence: Mapping[ModelKey, Evidence], scores: pd.DataFrame
    ) -> Judgement:
        case, references = self.case, [key for key in outputs if key[0] == "retrained"]
        answered = np.union1d(case.request.forget, case.request.forget_test)

        def read(figure: Callable[[ModelKey], float | None], samples: int, is_auc: bool = True) -> ScoresOnTest | None:
            values = np.array([figure(key) for key in (ORIGINAL, UNLEARNED, *references)], np.float64).tolist()
            return None if np.isnan(values).any() else ScoresOnTest(values[0], values[1], values[2:], samples, is_auc)

        def attack(name: str) -> ScoresOnTest | None:
            if not models_in(scores, name):
                return None
            samples = min(map(len, Attack.of(scores, name, ORIGINAL).sides()))
            return read(lambda key: Attack.of(scores, name, key).figures([])[0], samples)

        fewer = min(len(case.forgotten), len(case.rivals))
        relearned = read(lambda key: evidence[key]["relearned"][0], fewer)
        accuracy = read(lambda key: outputs[key].accuracy(answered), len(answered), is_auc=False)
        readings = {"attack": attack("loss"), "ulira": attack("ulira")}
        if case.request.classes:
            # A lowered bias leaves the attack on a class as it was, so there it is no answer.
            answers = ["class_accuracy"]
            readings = {
                "class_accuracy": accuracy,
                **readings,
                "margin": read(lambda key: recognition_auc(outputs[key], case), fewer),
                "separation": read(lambda key: separation(outputs[key], case), fewer, is_auc=False),
                "relearning": relearned,
                "cka_gap": read(lambda key: _cka_gap(evidence[key], evidence[ORIGINAL]), fewer, is_auc=False),
            }
        else:
            answers = ["accuracy", "accuracy_gap", "attack", "calibrated"]
            gap = read(lambda key: Attack.of(scores, "right", key).gap(), fewer, is_auc=False)
            readings = {
                **({"accuracy_gap": gap} if gap else {"accuracy": accuracy}),
                **readings,
                "calibrated": attack("calibrated"),
                "resurfacing": relearned,
            }
        retained = scores_on_test(outputs, lambda each: each.accuracy(case.retained_test), len(case.retained_test))
        own, *others = (outputs[key].probabilities(answered) for key in (UNLEARNED, ORIGINAL, *references))
        nearest = int(np.argmin([total_variation(own, other) for other in others]))
        return judge({key: value for key, value in readings.items() if value}, answers, retained, nearest == 0)


def scores_on_test(
    outputs: Mapping[ModelKey, Outputs], figure: Callable[[Outputs], float | None], samples: int
) -> ScoresOnTest | None:
    """None unless every model has the figure. The original and the unlearned model come first in `outputs`."""
    values = [value for each in outputs.values() if (value := figure(each)) is not None]
    return ScoresOnTest(values[0], values[1], values[2:], samples) if len(values) == len(outputs) else None


def _cka_gap(own: Evidence, original: Evidence) -> float | None:
    """The difference keeps a mere warm start, which is like the original on every class, from deciding."""
    sides = [[cka(own[name], original[name]) for name in own if name.startswith(side)] for side in ("own/", "other/")]
    return float(np.mean(sides[0]) - np.mean(sides[1])) if all(sides) else None
