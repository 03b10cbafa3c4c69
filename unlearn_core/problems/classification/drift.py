"""How many of a model's other answers change, on test data and on unrelated images."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from unlearn_core.data.catalogue import ImageFiles
from unlearn_core.data.decoding import Framing, Pixels, decode_image, decode_rows
from unlearn_core.data.files import folder_tree
from unlearn_core.data.names import is_image
from unlearn_core.errors import InputError
from unlearn_core.evaluation.measures import ORIGINAL, UNLEARNED, ModelKey, Outputs
from unlearn_core.evaluation.outcome import Drift
from unlearn_core.models.inputs import image_examples
from unlearn_core.models.task import predict

if TYPE_CHECKING:
    from unlearn_core.problems.classification.problem import ClassificationProblem

_MOST_UNRELATED, _CROPS = 200, 40


def drift_on_test(problem: "ClassificationProblem", outputs: Mapping[ModelKey, Outputs]) -> Drift:
    before, after = (outputs[key].predictions(problem.request.retain_test) for key in (ORIGINAL, UNLEARNED))
    return Drift.of(before, after, problem.request.so_far.classes, f"retained test {problem.data.noun}")


def drift_elsewhere(problem: "ClassificationProblem", original: nn.Module, unlearned: nn.Module) -> list[Drift]:
    """On `data.unrelated`. Without it, a published model that knows other classes is shown stand-ins."""
    spec, data = problem.spec, problem.data
    if spec.data.unrelated:
        pixels, noun = _from_folder(spec.data.unrelated, Framing.of(spec.data)), "unrelated image"
    elif spec.model.pretrained and data.are_images and problem.has_untested_outputs:
        pixels, noun = _crops(Framing.of(spec.data)), "stand-in image"
    else:
        return []
    images = replace(data, inputs=pixels, labels=np.zeros(len(pixels), np.int64))
    examples = image_examples(images, problem.device, spec.model)
    problem.monitor.begin("Measuring drift", 2 * len(examples))
    before, after = (predict(model, examples, problem.monitor).argmax(1).numpy() for model in (original, unlearned))
    return [Drift.of(before, after, problem.request.so_far.classes, noun, is_stand_in=not spec.data.unrelated)]


def _from_folder(folder: str, framing: Framing) -> Pixels:
    tree = folder_tree(Path(folder))
    names = sorted(filter(is_image, tree.files))
    chosen = np.random.default_rng(0).permutation(len(names))[:_MOST_UNRELATED].tolist()
    with ImageFiles(tree, names).reader() as read:
        pixels, unreadable = decode_rows(read, framing, chosen)
    if len(unreadable) == len(chosen):
        raise InputError(f"data.unrelated: {folder} holds no image that can be read.")
    return pixels[[row not in unreadable for row in chosen]]


def _crops(framing: Framing) -> Pixels:
    """Parts of the two photographs that come with scikit-learn."""
    from sklearn.datasets import load_sample_images

    photographs, generator, crops = load_sample_images().images, np.random.default_rng(0), []
    for number in range(_CROPS):
        whole = photographs[number % len(photographs)]
        side = int(generator.uniform(0.3, 1) * min(whole.shape[:2]))
        top, left = (generator.integers(size - side + 1) for size in whole.shape[:2])
        crops.append(decode_image(whole[top : top + side, left : left + side], framing))
    return np.stack(crops)
