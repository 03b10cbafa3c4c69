"""The plain name and the definition of each figure in a result."""

from collections.abc import Iterable
from typing import NamedTuple


class Measure(NamedTuple):
    label: str
    help: str
    # What the figure needs, for when it cannot be computed.
    needs: str
    is_share: bool = True
    form: str = ".2f"  # of what is no share
    ideal: float | None = None  # if the aim is this value, and not that of the retrained models

    @property
    def in_a_sentence(self) -> str:
        first = self.label.split()[0]
        return first.lower() + self.label[len(first) :] if first.istitle() and first != "Newton" else self.label

    def format(self, value: float | None) -> str:
        return "n/a" if value is None else f"{value:.1%}" if self.is_share else format(value, self.form)


_FORGET_TEST = "test samples of the forgotten classes"
_GROUPS = "forgotten data of both groups, as in a class of fashion-shortcut"

MEASURES = {
    "forget_accuracy": Measure(
        "Accuracy on forgotten data",
        "On test samples of the forgotten classes, or on the forgotten samples themselves.",
        _FORGET_TEST,
    ),
    "retain_accuracy": Measure(
        "Accuracy on retained data",
        "On test samples of every class that is kept.",
        "test samples of the retained classes",
    ),
    "forget_train_accuracy": Measure(
        "Accuracy on forgotten training data", "On the training samples that were to be forgotten.", "a forget set"
    ),
    "retain_train_accuracy": Measure(
        "Accuracy on retained training data", "On the other training samples.", "retained data"
    ),
    "forget_accuracy_aligned": Measure(
        "Forgotten, aligned", "Accuracy on forgotten test samples where the shortcut points the right way.", _GROUPS
    ),
    "forget_accuracy_conflicting": Measure(
        "Forgotten, conflicting", "Accuracy on forgotten test samples where the shortcut misleads.", _GROUPS
    ),
    "group_gap": Measure("Gap between groups", "The best less the worst group's accuracy on forgotten data.", _GROUPS),
    "max_group_accuracy": Measure(
        "Best-remembered group", "The highest group accuracy on forgotten data, which CUPID's paper calls WGA.", _GROUPS
    ),
    "attack_auc": Measure(
        "Membership attack",
        "The AUC with which the loss tells forgotten training samples from test samples of the same class and group. "
        "With subjects, those are of unseen people. 0.5 is guessing; far below it leaks as much as far above.",
        _FORGET_TEST,
        is_share=False,
    ),
    "mia_efficacy": Measure(
        "Called unseen (MIA efficacy)",
        "The share of the forgotten training samples that a classifier of confidences, fitted on retained against "
        "test samples, takes for test samples.",
        "scikit-learn, and test samples of the retained classes",
    ),
    "distance_to_retrained": Measure(
        "Distance to retraining",
        "How far the predictions on forgotten data are from the retrained models' (total variation), "
        "as a multiple of how far those are from each other. Retraining scores 1.",
        f"two or more retrained models that differ, and {_FORGET_TEST}",
        is_share=False,
    ),
}

BY_GROUP = [key for key, measure in MEASURES.items() if measure.needs == _GROUPS]
SECONDS = Measure("Seconds", "The method's own time, with its preparation and its stop rule.", "", is_share=False)


Metrics = dict[str, float | None]

_ON_TEST = Measure("Accuracy on test data", "On all test samples.", "test samples", ideal=1)
_HAS_GROUPS = "test data with groups"
REPAIR_MEASURES = {
    "bad-data": {
        "forget_accuracy": Measure(
            "Listed samples with their bad label",
            "The share of the listed samples on which the model answers with the label that it was trained on.",
            "a forget set",
            ideal=0,
        ),
        "retain_accuracy": _ON_TEST,
    },
    "shortcut": {
        "conflicting_accuracy": Measure(
            "Accuracy, conflicting",
            "Where the shortcut misleads: on test samples outside their class's commonest training group.",
            _HAS_GROUPS,
            ideal=1,
        ),
        "aligned_accuracy": Measure(
            "Accuracy, aligned",
            "Where the shortcut holds: on the other test samples.",
            _HAS_GROUPS,
            ideal=1,
        ),
        "retain_accuracy": _ON_TEST,
    },
}
MEASURES_WITHOUT_A_REQUEST = {"retain_accuracy": _ON_TEST}


def set_measures(names: Iterable[str], reason: str) -> dict[str, Measure]:
    """Those of `evaluation.sets`."""
    measures, ideal = {}, None if reason == "erasure" else 1
    for name in names:
        measures[f"{name}_accuracy"] = Measure(f"Accuracy on {name}", f"On your set {name}.", "that set", ideal=ideal)
        if reason == "bad-data":
            measures[f"{name}_bad_label"] = Measure(
                f"Bad label on {name}",
                f"The share of the other classes' samples in your set {name} that get the label under which the listed "
                "samples gather. On triggered samples, this is the backdoor's success.",
                "listed samples that gather under a label",
                ideal=0,
            )
    return measures
