"""Classifiers as a modality. Free of torch until a model is needed."""

from typing import TYPE_CHECKING

from unlearn_core.data.sources import require_known
from unlearn_core.errors import InputError
from unlearn_core.problems.classification.cost import estimate_classification
from unlearn_core.problems.classification.validation import (
    as_read,
    outline,
    validate_classification,
    with_data_defaults,
)
from unlearn_core.problems.modality import DeviceSpeed, Estimate, Modality, Workspace
from unlearn_core.problems.recorder import Recorder
from unlearn_core.spec.modalities import MODALITY_SCHEMAS
from unlearn_core.spec.model import USUAL_ARCHITECTURES
from unlearn_core.spec.plugins import ARCHITECTURES
from unlearn_core.spec.run_spec import Spec

if TYPE_CHECKING:
    import torch

    from unlearn_core.problems.problem import Problem

LIBRARIES = ("torch", "torchvision", "timm", "pillow")


class ClassificationModality(Modality):
    schema, libraries = MODALITY_SCHEMAS["classification"], LIBRARIES
    vary_keeping_splits = "request"

    def validate(self, spec: Spec, workspace: Workspace) -> Spec:
        return validate_classification(spec, workspace)

    def with_defaults(self, spec: Spec, workspace: Workspace) -> Spec:
        return with_data_defaults(spec, workspace)[0]

    def estimate(self, spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
        return estimate_classification(spec, workspace, device)

    def open(
        self, spec: Spec, workspace: Workspace, device: "torch.device", recorder: Recorder, previous: "Problem | None"
    ) -> "Problem":
        from unlearn_core.problems.classification.problem import open_classification

        return open_classification(spec, workspace, device, recorder, previous)

    def has_own_model(self, spec: Spec) -> bool:
        is_usual = spec.model.architecture in USUAL_ARCHITECTURES and spec.model.channels == 3
        return (
            bool(spec.checkpoints() or spec.model.pretrained)
            or not is_usual
            or spec.model.architecture in ARCHITECTURES
        )

    def with_model_settings(self, spec: Spec, workspace: Workspace) -> Spec:
        if not spec.model.run:
            as_read(spec, workspace)  # wrong data is refused without waiting for torch
        from unlearn_core.problems.classification.model_checks import with_model_settings

        return with_model_settings(spec, workspace)

    def check_model(self, spec: Spec, workspace: Workspace) -> None:
        from unlearn_core.problems.classification.model_checks import check_checkpoints

        check_checkpoints(spec, workspace)

    def check_study(self, spec: Spec, classes: list[str], workspace: Workspace) -> None:
        if not spec.reads_a_dataset():
            return
        data = outline(spec, workspace).data
        if not len(data.splits["val"]):
            raise InputError(
                "data.validation_share: a study chooses on validation data, and there is none. Set it above 0, or name "
                "some in data.validation_ids."
            )
        if spec.forget.reason == "shortcut" and data.groups is None and not spec.evaluation.sets:
            raise InputError("evaluation.sets: a study of a shortcut needs a set that breaks it, or data with groups.")
        require_known("tune.classes", classes, data.classes)

    def has_cut_tests(self, spec: Spec, workspace: Workspace) -> bool:
        return spec.reads_a_dataset() and "test" in outline(spec, workspace).data.cut
