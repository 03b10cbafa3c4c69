"""What classifiers and language models share: configurations, weights in any number of shards, and LoRA adapters."""

import json
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unlearn_core.data.files import folder_tree
from unlearn_core.errors import InputError


def library() -> Any:
    """`transformers`, which is slow to import."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def file_of(name: str, file: str) -> str | None:
    found: str | None = library().utils.cached_file(name, file, _raise_exceptions_for_missing_entries=False)
    return found


def base_of(name: str) -> str | None:
    """The model that `name` is a LoRA adapter for, if it is one."""
    # A hub model is not asked for a second file, which would cost a request each time.
    if not (Path(name).is_dir() or not file_of(name, "config.json")) or not (
        path := file_of(name, "adapter_config.json")
    ):
        return None
    adapter = json.loads(Path(path).read_bytes())
    if adapter.get("peft_type") != "LORA" or adapter.get("megatron_config"):  # the latter names a module to import
        raise ValueError("it is an adapter of another kind than plain LoRA. Merge it into its model, and give that.")
    if not adapter.get("base_model_name_or_path"):
        raise ValueError(
            "it is a LoRA adapter that does not name its model. Set base_model_name_or_path in its config."
        )
    return str(adapter["base_model_name_or_path"])


def holder_of(name: str, file: str) -> str:
    """An adapter's folder may have a configuration or a tokenizer of its own. Otherwise its model's holds."""
    return base if (base := base_of(name)) and not file_of(name, file) else name


def config_of(name: str, key: str) -> Any:
    with explaining(name, key):
        config = library().AutoConfig.from_pretrained(holder_of(name, "config.json"), trust_remote_code=False)
    if getattr(config, "quantization_config", None):
        raise InputError(f"{key}: {name} is quantised, so its weights cannot be trained. Use the full ones.")
    return config


def tokenizer_of(name: str, key: str) -> Any:
    with explaining(name, key):
        return library().AutoTokenizer.from_pretrained(
            holder_of(name, "tokenizer_config.json"), trust_remote_code=False
        )


def attention_of(auto: Any, config: Any) -> str:
    """Never the configuration's own choice, which can name a kernel to download."""
    classes = auto._model_mapping[type(config)]
    return "sdpa" if (classes[0] if isinstance(classes, tuple) else classes)._supports_sdpa else "eager"


def published(auto: Any, name: str, config: Any, dtype: Any, key: str) -> tuple[Any, list[str]]:
    """The model, with any adapter merged in, and the weights that the files lack. The library draws those at random."""
    with explaining(name, key):
        base = base_of(name)
        model, found = auto.from_pretrained(
            base or name,
            config=config,
            dtype=dtype,
            attn_implementation=attention_of(auto, config),
            ignore_mismatched_sizes=bool(base),  # an adapter may bring an output layer of its own
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
        )
        missing = sorted({*found["missing_keys"], *(each[0] for each in found["mismatched_keys"])})
        if not base:
            return model, missing
        from peft import PeftModel

        with warnings.catch_warnings(action="ignore"):
            model = PeftModel.from_pretrained(model, name, torch_device="cpu").merge_and_unload()
        brought = adapter_shapes(name)
        return model.requires_grad_(True), [each for each in missing if each not in brought]


def adapter_shapes(name: str) -> dict[str, tuple[int, ...]]:
    from peft import load_peft_weights

    weights = load_peft_weights(name, device="cpu")
    return {key.removeprefix("base_model.model."): tuple(value.shape) for key, value in weights.items()}


def version_of(name: str, key: str) -> str:
    """Changes when the files do."""
    if Path(name).is_dir():
        tree = folder_tree(Path(name))
        return tree.stamp(sorted(tree.files))
    with explaining(name, key):
        return Path(str(file_of(name, "config.json") or file_of(name, "adapter_config.json"))).parent.name  # the commit


def write_folder(path: Path, write: Callable[[Path], None]) -> None:
    """A new folder appears whole or not at all."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"--out: {path} exists. Name a new folder, or a file that ends in .safetensors.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        write(partial)
        if path.exists():
            path.rmdir()
        partial.rename(path)
    except OSError as error:
        raise InputError(f"--out: {path} cannot be written: {error.strerror}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def explaining(name: str, key: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hub, safetensors, JSON and the library each have their own
        cause = " ".join(str(error).split())
        if "trust_remote_code" in cause or "custom code" in cause:
            cause = "it needs code of its own, and none is run here. Use a model that transformers itself knows."
        elif "weights_only" in cause:
            cause = "its file holds more than weights, and could run code. Save it as safetensors."
        elif not Path(name[:200]).is_dir() and isinstance(error, OSError):
            remedy = "Check the name and the network; a gated model also needs HF_TOKEN."
            cause = f"it is no folder, and the Hugging Face hub did not give it. {remedy}"
        raise InputError(f"{key}: {name} cannot be loaded: {cause[:400]}") from None
