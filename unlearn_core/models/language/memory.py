"""Whether a run on a language model fits on its device, judged from the model's shapes."""

from typing import NamedTuple

from unlearn_core.data.limits import size_text
from unlearn_core.errors import InputError
from unlearn_core.spec.language import LanguageSpec

# Float32 copies of the trained weights beside the models: two optimisers' moments, gradients, and SAUL's way back.
_COPIES = 10
# Values that a block keeps of each token for the backward pass, in widths of the model.
_KEPT_BY_A_BLOCK = 30


class Size(NamedTuple):
    frozen: int
    trained: int
    blocks: int
    width: int
    vocabulary: int


def _needed_bytes(size: Size, spec: LanguageSpec, tokens: int) -> int:
    """Three models at once: the original, the one that forgets, and some methods' teacher."""
    value_bytes = 2 if spec.precision == "bf16" else 4
    models = 3 * (value_bytes * size.frozen + 4 * size.trained)
    kept = size.blocks + _KEPT_BY_A_BLOCK if spec.checkpointing else size.blocks * _KEPT_BY_A_BLOCK
    activations = spec.micro_batch * tokens * (value_bytes * kept * size.width + 12 * size.vocabulary)
    return models + 4 * _COPIES * size.trained + activations


def check_memory(size: Size, spec: LanguageSpec, tokens: int, available: int, device: str) -> None:
    """`tokens` is the longest example's."""
    if (needed := _needed_bytes(size, spec, tokens)) <= available:
        return
    adapters = 16 * 18 * size.width * size.blocks  # about, at rank 16
    remedies: dict[str, tuple[str, object]] = {
        "language.lora_rank = 16": ("lora_rank", spec.lora_rank or 16),
        "language.precision = 'bf16'": ("precision", "bf16"),
        "language.checkpointing = true": ("checkpointing", True),
        "language.micro_batch = 1": ("micro_batch", 1),
    }
    size, changes = size if spec.lora_rank else size._replace(frozen=size.trained, trained=adapters), []
    advice = "Even LoRA in bf16 would not fit. Use a smaller model or a larger device, or lower text.max_tokens."
    for words, (key, value) in remedies.items():
        changes += [words] if getattr(spec, key) != value else []
        spec = spec.model_copy(update={key: value})
        if (less := _needed_bytes(size, spec, tokens)) <= available:
            advice = f"Set {' and '.join(changes)}, which needs about {size_text(less)}."
            break
    raise InputError(
        f"language.model: this run needs about {size_text(needed)}, and {device} has {size_text(available)}. {advice}"
    )
