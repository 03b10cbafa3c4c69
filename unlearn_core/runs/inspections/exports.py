"""A stored run's models as their users have them: as modules, and as folders that `transformers` loads."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from unlearn_core.errors import InputError, suggest
from unlearn_core.models.adapter.logits import restore_outputs
from unlearn_core.models.architectures import Weights
from unlearn_core.models.checkpoints.guessing import fit_by_name
from unlearn_core.models.checkpoints.reading import read_checkpoint
from unlearn_core.models.devices import CPU
from unlearn_core.models.hub.classifiers import hub_classifier
from unlearn_core.models.hub.loading import write_folder
from unlearn_core.models.language.loading import merged
from unlearn_core.problems.classification.networks import Network, as_arrays
from unlearn_core.runs.inspections import language
from unlearn_core.spec.inspections import ROLES
from unlearn_core.spec.model import ModelSpec, hub_name
from unlearn_core.store.home import Store


def stored_model(store: Store, run_id: str, role: str) -> nn.Module:
    """On the CPU, in eval mode. It needs none of the run's data. A continual run's roles are its variants."""
    run, files = store.runs.get(run_id), store.runs.files(run_id)
    if role in run.language_roles():
        model: nn.Module = merged(language.ReopenedLanguageRun(store, run.id).load(role, CPU))
        return model
    roles = [name for name in (*ROLES, *run.summary.get("measures", ())) if files.has(name) and "head" not in run.spec]
    if role not in roles:
        choices = suggest(role, known) if (known := roles or run.language_roles()) else f"It is of kind {run.kind}."
        raise InputError(f"Run {run.id} has no {role} network. {choices}")
    notes, spec = files.read_notes(role), ModelSpec.parse(run.spec["model"])
    classes, side = run.provenance["classes"], run.spec["data"]["image_size"]
    shape = (len(json.loads(notes["features"])),) if "features" in notes else (spec.channels, side, side)
    network = Network(spec, len(classes), shape, run.spec["recipe"]["start"])
    return _as_its_own(network, files.read_arrays(role), classes)


def exported_model(path: str) -> nn.Module:
    """From a file that `unlearn-lab weights` wrote, whose header says what it is."""
    notes: Mapping[str, Any] = read_checkpoint(path, "path").notes
    try:
        spec = ModelSpec.parse({key: notes[key] for key in ("architecture", "channels") if key in notes})
        side = notes.get("image_size", 0)
        shape = (len(notes["features"]),) if "features" in notes else (spec.channels, int(side), int(side))
        classes, _ = list(map(str, notes["classes"])), notes["architecture"]
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"path: {Path(path).name} does not say which classifier it holds, as our own exports do."
        ) from None
    found = fit_by_name(read_checkpoint(path, "path").state(None), spec.architecture, len(classes), shape)
    if not found.fits:
        raise InputError(f"path: {Path(path).name} does not fit {spec.architecture}. {found.differences()}")
    return _as_its_own(
        Network(spec, len(classes), shape, notes.get("start", "random")), as_arrays(found.weights), classes
    )


def export(store: Store, run_id: str, role: str, out: str) -> None:
    """Writes a language model, or a Hugging Face classifier with its tokenizer or image processor."""
    run = store.runs.get(run_id)
    if role in run.language_roles():
        language.export(store, run.id, role, out)
    else:
        source = hub_classifier(str(hub_name(run.spec["model"]["architecture"])))
        write_folder(Path(out), lambda folder: source.save(stored_model(store, run.id, role), folder))


def _as_its_own(network: Network, weights: Weights, classes: list[str]) -> nn.Module:
    model = restore_outputs(network.holding(weights, CPU))
    if hub_name(network.spec.architecture) and not network.spec.pretrained:
        config: Any = model.config
        config.id2label, config.label2id = (
            dict(enumerate(classes)),
            {name: number for number, name in enumerate(classes)},
        )
    for weight in model.parameters():
        weight.data = weight.data.contiguous()
    return model
