"""Putting a dataset's classes in the order of a model's outputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.id_lists import ListOptions, match_list
from unlearn_core.data.names import NameIndex
from unlearn_core.errors import InputError
from unlearn_core.wording import some_of

_HEADINGS = [{"class", "classes", "classname", "label", "labels", "name"}]


def _output_classes(listed: str | list[str], known: list[str], encoding: str | None) -> list[str]:
    """In the data's own spelling. A model may have outputs for classes that the data lacks."""
    if not listed:
        return known
    matches = match_list(listed, NameIndex(known), _HEADINGS, "model.classes", ListOptions(encoding))
    names = [known[matches.found[name][0]] if name in matches.found else name for name in matches.order]
    if absent := [name for name in known if name not in names]:
        where = f" in {Path(listed).name}" if isinstance(listed, str) else ""
        raise InputError(f"model.classes: no output{where} is for {some_of(absent)}. data.classes can leave some out.")
    if len(set(names)) < len(names):
        raise InputError(f"model.classes: '{max(names, key=names.count)}' is there twice.")
    return names


def in_output_order(data: SampleSet, listed: str | list[str]) -> SampleSet:
    names = _output_classes(listed, data.classes, data.encoding)
    if len(names) < 2:
        raise InputError(
            f"data.source: found fewer than two classes to train on, only '{names[0]}'. Give a folder for each class, "
            "or a table of labels. One class is enough for a model that has others: list a checkpoint's outputs in "
            "model.classes, or see model.pretrained."
        )
    if names == data.classes:
        return data
    numbers = np.array([*map(names.index, data.classes), -1])
    return replace(data, labels=numbers[data.labels], classes=names)
