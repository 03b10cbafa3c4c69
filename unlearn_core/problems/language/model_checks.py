"""The checks of a language model that take torch, and no weights."""

import psutil
import torch

from unlearn_core.data.text.corpus import Corpus, spread_sample
from unlearn_core.models.devices import device_name, resolve_device
from unlearn_core.models.language.loading import Loader
from unlearn_core.models.language.memory import Size, check_memory
from unlearn_core.problems.language.cost import weights_note
from unlearn_core.problems.modality import Workspace
from unlearn_core.spec.run_spec import Spec

_MEASURED_TEXTS = 500


def check_language_model(spec: Spec, workspace: Workspace) -> None:
    """Check against all of the device's memory: a run that holds some now will be over when this one starts."""
    loader, device = Loader(spec.language, spec.text.max_tokens), resolve_device(spec.device)
    for name in spec.language.retrained:
        loader.config_of(name, "language.retrained")
    is_card = device.type == "cuda"
    total = torch.cuda.get_device_properties(device).total_memory if is_card else psutil.virtual_memory().total
    size = check_fit(loader, workspace.corpus(spec), total, device)
    workspace.set_note(weights_note(spec.language.model), size.frozen + size.trained)


def check_fit(loader: Loader, corpus: Corpus, available: int, device: torch.device) -> Size:
    model = loader.outline()
    trained = sum(weight.numel() for weight in model.state_dict().values())
    frozen = sum(weight.numel() for weight in model.parameters()) - trained
    size = Size(frozen, trained, len(model.blocks), loader.shape.hidden_size, loader.shape.vocab_size)
    texts = spread_sample([*corpus.parts["forget"], *corpus.parts["replayed"]], _MEASURED_TEXTS)
    longest = max(len(each.tokens) for each in loader.codec.encode(texts))
    check_memory(size, loader.spec, longest, available, device_name(device))
    return size
