"""The settings that a Hugging Face or timm model brings: how it takes its inputs, and what its outputs are called."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from unlearn_core.data.class_order import in_output_order
from unlearn_core.data.dataset import SampleSet
from unlearn_core.errors import InputError, suggest
from unlearn_core.models import zoo
from unlearn_core.models.hub.classifiers import hub_classifier
from unlearn_core.spec.loading import filled_in, lookup
from unlearn_core.spec.model import OWN_ARCHITECTURES
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.wording import some_of

_IMAGENET_CLASSES = 1000


def with_hub_settings(spec: Spec, data: SampleSet, name: str) -> Spec:
    """`data` has its own classes, in its own order."""
    model, checkpoint = hub_classifier(name), spec.model.checkpoint
    if data.noun != (wanted := "image" if model.takes_images else "text"):
        remedy = " Name their column in data.text_column." * (data.noun == "row" and wanted == "text")
        raise InputError(f"model.architecture: {name} takes {wanted}s, and the data has {data.noun}s.{remedy}")
    if not model.takes_images:
        model.tokenizer  # noqa: B018 (it is refused now if it is missing)
    elif not (spec.model.inputs == "ready" or (spec.model.mean and spec.model.std and spec.data.resize)):
        spec = filled_in(spec, model.image_settings())
    if checkpoint:
        owner = hub_classifier(checkpoint) if Path(checkpoint).is_dir() else None
        return with_output_classes(spec, data, owner.labels) if owner else spec
    if spec.model.pretrained is None and lookup(spec.written(), "recipe.start") is None and model.has_head:
        # Fine-tuning a model that already knows the data would give "retrained" models that know it too.
        if spec.model.classes or len(data.classes) == 1 or all(_outputs_for(data.classes, model.labels).values()):
            spec = filled_in(spec, {"model.pretrained": True})
        elif len(model.labels) == len(data.classes):
            raise InputError(
                f"model.classes: {name} calls its outputs {some_of(model.labels, 5)}, and the data has "
                f"{some_of(data.classes, 5)}. Name the class of each output, or set model.pretrained = false to "
                "fine-tune it."
            )
    if spec.model.pretrained:
        model.weights("model.pretrained")
        return with_output_classes(spec, data, model.labels)
    return spec


def with_timm_classes(spec: Spec, data: SampleSet) -> Spec:
    name = spec.model.architecture
    if name in (*OWN_ARCHITECTURES, *ARCHITECTURES) or not (own := zoo.timm_name(name)):
        raise InputError(f"model.pretrained: takes a model named hf/OWNER/NAME or timm/NAME, and not {name}.")
    return with_output_classes(spec, data, zoo.timm_labels(own))


def with_output_classes(spec: Spec, data: SampleSet, labels: list[str]) -> Spec:
    """Names every output. One that the data has samples of is called as the data calls it."""
    if spec.model.classes:
        if (count := len(in_output_order(data, spec.model.classes).classes)) != len(labels):
            raise InputError(f"model.classes: names {count:,} classes, and the model has {len(labels):,} outputs.")
        return spec
    repeats = Counter(labels)
    names = [f"{label} ({number})" if repeats[label] > 1 else label for number, label in enumerate(labels)]
    found, taken = _outputs_for(data.classes, labels), dict[int, str]()
    for name, outputs in found.items():
        if len(outputs) != 1:
            choices = [f"{names[number]} (output {number})" for number in outputs]
            cause = (
                f"could be {' or '.join(choices)}."
                if outputs
                else f"is no output of the model. {suggest(name, names).partition('Choose')[0]}"
            )
            raise InputError(
                f"data.source: the class '{name}' {cause.strip()} Give its folder or label the name or the number of "
                f"one output, such as '{names[0]}' or 0. Or leave it out of data.classes."
            )
        if (other := taken.setdefault(outputs[0], name)) != name:
            raise InputError(
                f"data.source: '{other}' and '{name}' are both the output '{names[outputs[0]]}'. Merge them."
            )
    return filled_in(spec, {"model.classes": [taken.get(number, name) for number, name in enumerate(names)]})


def _outputs_for(classes: list[str], labels: list[str]) -> dict[str, list[int]]:
    """By the whole label, by one of its synonyms, or by its number or ImageNet's name for it: the first that fits."""
    if len(classes) == len(labels) and labels == [f"LABEL_{number}" for number in range(len(labels))]:
        return {name: [number] for number, name in enumerate(classes)}  # it names none, so the usual order holds
    ways: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(4)]
    synsets = zoo.imagenet_synsets() if len(labels) == _IMAGENET_CLASSES else []
    for number, label in enumerate(labels):
        keys = (
            [label],
            [_plain(label)],
            set(map(_plain, label.split(","))),
            [str(number), *synsets[number : number + 1]],
        )
        for way, own in zip(ways, keys, strict=True):
            for key in own:
                way[key].append(number)
    return {
        name: ways[0].get(name) or next(filter(None, (way.get(_plain(name)) for way in ways[1:])), [])
        for name in classes
    }


def _plain(name: str) -> str:
    return re.sub(r"[\s_,]+|(?<=\w)-", " ", name).strip().casefold()
