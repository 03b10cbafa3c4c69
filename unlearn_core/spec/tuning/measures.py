"""The figures that a trial of each kind of run has."""

from collections.abc import Mapping
from typing import Any

from unlearn_core.spec.continual import STREAM_MEASURES
from unlearn_core.spec.measures import MEASURES, SECONDS, Measure
from unlearn_core.spec.text_measures import text_measures

_OF_A_HEAD = {key: MEASURES[key] for key in ("forget_accuracy", "retain_accuracy", "attack_auc")}
_OF_KIND = {
    "unlearn": {
        key: measure for key, measure in MEASURES.items() if key not in ("retain_train_accuracy", "mia_efficacy")
    },
    "source-free": {
        **_OF_A_HEAD,
        "distance_ratio": Measure("Distance ratio", "To the retrained weights, over the original's.", "", False, ".3f"),
    },
    "certified-stream": {**_OF_A_HEAD, "mean_steps": Measure("Newton steps", "For a request.", "", False)},
    "certified-scaling": {
        key: Measure(key.upper(), f"Of Gaussian noise at the largest size, on {rows} rows.", "", False, ".3g")
        for key, rows in (("ged", "fresh"), ("ued", "deleted"))
    },
    "continual": {key: Measure(label, "After the last task.", "") for key, label in STREAM_MEASURES.items()},
}


def trial_measures(spec: Mapping[str, Any]) -> dict[str, Measure]:
    """Of a study's stored spec. Other wordings and a benchmark's questions are test data, and so not among them."""
    on_text = {key: measure for key, measure in text_measures(None).items() if key != "forget_accuracy_reworded"}
    return {**(on_text if "language" in spec else _OF_KIND[spec["tune"]["of"]]), "seconds": SECONDS}


def role_of(kind: str) -> str:
    """What results call the model that a trial makes."""
    return "learnt" if kind == "continual" else "unlearned"
