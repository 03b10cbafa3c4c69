"""A run's original and its references, whether trained, cached, loaded or inherited."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn

from unlearn_core.audit.measures import Outputs
from unlearn_core.data.dataset import digest_of
from unlearn_core.data.request import Request
from unlearn_core.errors import RunError
from unlearn_core.experiments.admission import data_changed, earlier_run
from unlearn_core.experiments.cost import speed_note
from unlearn_core.experiments.executor import Executor, train_elsewhere
from unlearn_core.experiments.networks import as_arrays
from unlearn_core.experiments.recorder import Recorder
from unlearn_core.experiments.trainings import Training, model_identity, original_training, reference_trainings
from unlearn_core.experiments.workshop import Workshop
from unlearn_core.models.architectures import Weights, weights_of
from unlearn_core.models.pruning import attach_masks
from unlearn_core.store.cache import stage_key

_PRUNED = "The original is pruned. Its pruned weights stay zero while it forgets, but models retrained here are dense."


@dataclass(frozen=True)
class Evaluated:
    model: nn.Module
    outputs: Outputs
    key: str = ""  # of its weights' content, for those that runs share
    seconds: float | None = None  # of its training, if that was here


class ModelSupply:
    def __init__(self, shop: Workshop, recorder: Recorder, executor: Executor) -> None:
        self._shop, self._recorder, self._executor = shop, recorder, executor
        self._spec, self._data, self._store = shop.spec, shop.data, shop.site.store
        self.seeds: dict[str, int] = {}
        self.saved: dict[str, Path] = {}  # shared among the runs of a comparison, which then keep one copy
        self._trained_elsewhere: set[str] = set()

    def original(self) -> Evaluated:
        """Also stores what an export or a further request needs of the checkpoint that it goes back to."""
        spec, files = self._spec, self._recorder.files
        if earlier := earlier_run(spec, self._store):
            if earlier.provenance["data_digest"] != self._data.digest:
                raise data_changed(spec)
            theirs = self._store.runs.files(earlier.id)
            for name in filter(theirs.has, ("export", "masks")):
                files.write_arrays(name, theirs.read_arrays(name), theirs.read_notes(name))
            if earlier.kind == "continual":
                name = str(spec.model.variant)
                seconds = earlier.summary["measures"][name]["seconds"]["mean"]
            else:
                name, seconds = "unlearned", earlier.seconds["train"]
            original = self._evaluated(theirs.read_arrays(name), seconds, "model.run")
        elif spec.model.checkpoint:
            fit = self._shop.network.fitted(spec.model.checkpoint, "model.checkpoint")
            with Path(spec.model.checkpoint).open("rb") as file:
                self._recorder.add(provenance={"checkpoint_sha256": hashlib.file_digest(file, "sha256").hexdigest()})
            if fit.names or fit.extras:
                files.write_arrays("export", as_arrays(fit.extras), fit.names)
            if fit.masks:
                files.write_arrays("masks", as_arrays(fit.masks))
            original = self._evaluated(as_arrays(fit.weights), None, "model.checkpoint")
        else:
            return self.trained(original_training(spec, self._data, self._executor.device_type), "original")
        if files.has("masks"):
            attach_masks(original.model, files.read_arrays("masks"))
            self._recorder.warn([_PRUNED], about="original")
        return original

    def references(self, request: Request) -> Iterator[Evaluated]:
        key = "reference.checkpoints"
        for path in self._spec.reference.checkpoints:
            yield self._evaluated(as_arrays(self._shop.network.fitted(path, key).weights), None, key)
        trainings = reference_trainings(self._spec, self._data, request, self._executor.device_type)
        self.hand_out(trainings)
        for number, training in enumerate(trainings, 1):
            yield self.trained(training, f"reference {number}")

    def hand_out(self, trainings: list[Training]) -> None:
        """Has other processes train what is not in the cache, if the run has any."""
        self._trained_elsewhere |= train_elsewhere(
            self._executor, self._shop.kit, Workshop.timed_training, trainings, self._shop.cache_of, self._recorder
        )

    def evaluate(self, model: nn.Module, remedy: str) -> Outputs:
        rows = np.concatenate([self._data.splits["train"], self._data.splits["test"]])
        self._recorder.begin("Evaluating", len(rows))
        outputs = self._shop.outputs(model, rows, self._recorder)
        if not np.isfinite(outputs.logits[rows]).all():
            raise RunError(f"The model diverged: its outputs hold NaN or infinity. {remedy}.")
        return outputs

    def save(self, name: str, evaluated: Evaluated) -> None:
        """With what it takes to use the weights elsewhere in the file's header."""
        files = self._recorder.files
        if not (evaluated.key in self.saved and files.link_arrays(name, self.saved[evaluated.key])):
            about = {"architecture": self._spec.model.architecture, "classes": json.dumps(self._data.classes)}
            files.write_arrays(name, weights_of(evaluated.model), {"format": "pt", **about, **self._shop.inputs.notes})
        if evaluated.key:
            self.saved[evaluated.key] = files.arrays_path(name)

    def trained(self, training: Training, role: str | None = None) -> Evaluated:
        """`role` names it in the run's provenance."""
        self.hand_out([training])
        shop = self._shop
        cache = shop.cache_of(training)
        staged = cache.costed_arrays(training.key, partial(shop.timed_training, training), self._recorder)
        if shop.resumed_at:
            self._recorder.add(provenance={"resumed_after_epoch": shop.resumed_at})
        if role:
            self.seeds[role] = training.seed
            shop.reused += [role] * (staged.reused and training.key not in self._trained_elsewhere)
        if not staged.reused and not self._spec.model.variant:
            per_example = staged.seconds / (len(training.rows) * self._spec.recipe.epochs)
            self._store.set_note(speed_note(self._spec, self._data, shop.site.device.type), per_example)
        return self._evaluated(staged.value, staged.seconds, None)

    def _evaluated(self, weights: Weights, seconds: float | None, named_by: str | None) -> Evaluated:
        try:
            model = self._shop.load(weights)
        except RuntimeError as error:
            if named_by != "model.run" or "state_dict" not in str(error):
                raise
            raise RunError(f"model.run: the architecture has changed since that run. {error}") from None
        # Training again on a GPU need not give the same bits, so later stages hang on the weights themselves.
        device = self._shop.site.device.type
        inputs = {"data": self._data.digest, "model": model_identity(self._spec), "device": device}
        key = stage_key("weights", {**inputs, "content": {name: digest_of(value) for name, value in weights.items()}})
        remedy = f"Check {named_by}" if named_by else "Lower recipe.learning_rate"
        logits = self._shop.cache.arrays(
            stage_key("logits", {"version": 1, "weights": key}),
            lambda: {"logits": self.evaluate(model, remedy).logits},
            self._recorder,
        )
        return Evaluated(model, Outputs(self._data, logits.value["logits"]), key, seconds)
