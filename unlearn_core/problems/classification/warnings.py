"""What a reader has to know about an original before believing the figures."""

import math

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.request import Request
from unlearn_core.spec.run_spec import Spec
from unlearn_core.wording import Note

_INPUT_SETTINGS = "model.classes, model.mean, model.std and data.image_size"


def accuracy_warnings(spec: Spec, data: SampleSet, accuracy: float) -> list[str]:
    count, expected = len(data.splits["test"]), spec.model.expected_accuracy
    # A model from elsewhere chooses among all its outputs, however few of them the data has.
    is_given = spec.model.is_from_elsewhere
    chance = 1 / len(data.classes if is_given else set(data.labels[data.splits["train"]].tolist()))
    remedy = f"Check {_INPUT_SETTINGS}." if is_given else "Raise recipe.epochs or change recipe.learning_rate."
    if data.noun == "sample":  # a program's own, with no spec behind it
        remedy = "Check that the labels and the inputs are as in its training."
    warnings = []
    # Wrong inputs leave a little skill, and a wrong class order gets one class right on average.
    if accuracy <= chance + (min(0.15, chance) if is_given else 0.15 * chance):
        warnings.append(
            f"The original scores {accuracy:.0%} on test data, near chance ({100 * chance:.2g}%), so there is "
            f"little to forget. {remedy}"
        )
    if expected is not None and not spec.model.run:
        leeway = max(0.01, 2 * math.sqrt(expected * (1 - expected) / count))
        if abs(accuracy - expected) > leeway:
            cause = remedy if accuracy < expected else "It may have been trained on some of this test data."
            warnings.append(
                f"The original scores {accuracy:.1%} on test data, and {expected:.1%} was expected. {cause}"
            )
    return warnings


def checkpoint_warnings(spec: Spec, data: SampleSet, request: Request) -> list[str]:
    """Nothing in a checkpoint says what it was trained on, or how."""
    if not spec.model.checkpoint:
        return []
    warnings = []
    words = {"val": "validation", "test": "test"}
    if cut := [words[split] for split in data.cut if len(data.splits[split])]:
        effects = ["test accuracy and the attack are too flattering"] * ("test" in cut)
        effects += ["the loss that forgetting aims at is too low"] * ("validation" in cut and not request.classes)
        warnings.append(
            f"The checkpoint may have been trained on the {' and '.join(cut)} {data.noun}s, which were set aside only "
            f"now. If so, they are not held out, {', '.join(effects) + ', and ' if effects else 'and '}the retrained "
            f"models have less data than it had. Give its own splits: {', '.join(f'data.{word}_ids' for word in cut)}."
        )
    elif not spec.data.train_ids:
        warnings.append(
            Note(
                "The checkpoint is assumed to have seen this data's training split and none of its held-out splits. If "
                "it was split otherwise, give data.train_ids, data.validation_ids and data.test_ids."
            )
        )
    if spec.reference.assumed_recipe and spec.reference.seeds and not spec.reference.checkpoints:
        warnings.append(
            "The recipe of the retrained models is only assumed, so they may differ from the checkpoint in more than "
            "the forgotten data. Give the one that trained it in [recipe], or your own in reference.checkpoints."
        )
    return warnings
