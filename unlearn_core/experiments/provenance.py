"""What every kind of run notes about itself."""

import platform
from typing import Any

import torch

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.listed import listed_in
from unlearn_core.experiments.admission import earlier_run
from unlearn_core.experiments.trainings import library_versions
from unlearn_core.models.devices import device_name
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store

_OF_CLASSIFIERS = ("torch", "torchvision", "timm", "pillow")


def setting_of(device: torch.device, libraries: tuple[str, ...] = _OF_CLASSIFIERS) -> dict[str, Any]:
    versions = {"python": platform.python_version(), **library_versions(("unlearn-lab", "numpy", *libraries))}
    return {"device": device_name(device), "versions": versions}


def about_data(spec: Spec, data: SampleSet, store: Store) -> dict[str, Any]:
    return {
        "classes": data.classes,
        "data_digest": data.digest,
        "inputs_digest": data.inputs_digest,
        "noun": data.noun,
        "classes_are_people": classes_are_people(spec, data, store),
    }


def classes_are_people(spec: Spec, data: SampleSet, store: Store) -> bool:
    """As far as the data or a request has said so."""
    earlier = earlier_run(spec, store)
    is_asked = spec.forget.subjects and listed_in(spec.forget, data).are_classes
    is_said = data.subjects is not None or is_asked or (earlier and earlier.provenance["classes_are_people"])
    return data.people is None and bool(is_said)
