"""From a file to its sets of named tensors, without running anything that the file names."""

import hashlib
import os
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from json import loads
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from unlearn_core.data import limits
from unlearn_core.data.dataset import digest_of_file
from unlearn_core.data.files import File, version_of
from unlearn_core.errors import Ambiguous, InputError, suggest

State = dict[str, Tensor]

_CONTAINERS = re.compile(r"(model|net|network|module|params|weights)(_?(state|dict|weights))*|state_?dict|")
_NOT_WEIGHTS = re.compile(r"optim|sched|scaler|rng|random|callback|loop|metric|hyper_?param|hparam", re.IGNORECASE)
_EMA = re.compile(r"(^|[\W_])(ema|swa)($|[\W_])", re.IGNORECASE)
_REMEDY = "Save only the weights: torch.save(model.state_dict(), FILE)."


class _Ignored:
    """Takes the place of what ordinary checkpoints hold beside their weights. The real classes are never called."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _Table(OrderedDict[Any, Any]):
    """The same for kinds of dict. The loader fills only plain ones."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


_HARMLESS = [
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    *(
        "numpy.dtype",
        "numpy.ndarray",
        "argparse.Namespace",
        "types.SimpleNamespace",
        "torch.torch_version.TorchVersion",
    ),
    *(
        f"pathlib{old}.{pure}{system}Path"
        for old in ("", "._local")
        for pure in ("", "Pure")
        for system in ("Posix", "Windows")
    ),
    *(f"datetime.{name}" for name in ("datetime", "date", "timedelta", "timezone")),
    *(f"builtins.{name}" for name in ("list", "dict", "int", "float", "str", "range", "slice", "frozenset")),
    *("typing.Any", "omegaconf.dictconfig.DictConfig", "omegaconf.listconfig.ListConfig"),
    *(f"omegaconf.base.{name}" for name in ("ContainerMetadata", "Metadata")),
    *(f"omegaconf.nodes.{kind}Node" for kind in ("Any", "String", "Integer", "Float", "Boolean")),
    "__builtin__.long",
]
_HARMLESS_TABLES = [
    *("collections.defaultdict", "easydict.EasyDict", "yacs.config.CfgNode"),
    *(f"{package}.utilities.data.AttributeDict" for package in ("lightning.fabric", "lightning_fabric")),
    *(f"{package}.utilities.parsing.AttributeDict" for package in ("lightning.pytorch", "pytorch_lightning")),
]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    states: dict[str, State]
    # What the file says of its model: of `architecture`, `classes`, `image_size`, `mean` and so on, whichever it has.
    notes: dict[str, Any]

    def state(self, choice: str | None) -> State:
        if len(self.states) == 1:
            return next(iter(self.states.values()))
        if choice not in self.states:
            wrong = f" None is called '{choice}'. {suggest(choice, self.states)}" if choice else ""
            kinds = "averaged (EMA) weights too" if any(map(_EMA.search, self.states)) else "several sets of weights"
            raise Ambiguous("model.weights", f"{self.name} holds {kinds}.{wrong}", self.states)
        return self.states[choice]


def read_checkpoint(path: str, key: str) -> Checkpoint:
    """Recognised by its content. `key` is the setting that named it."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        path = _weights_in(Path(path), key)
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{key}: {path} is not a file.")
    if path.endswith(".index.json"):
        return _from_shards(Path(path), key)
    try:
        return _read(Path(path), version_of(path))
    except InputError as error:
        raise InputError(f"{key}: {Path(path).name} {error}") from None


def _weights_in(folder: Path, key: str) -> str:
    if (folder / "adapter_config.json").exists():
        raise InputError(f"{key}: {folder.name} is a LoRA adapter. Name its base model, hf/..., in model.architecture.")
    for pattern in ("*.safetensors.index.json", "*.bin.index.json", "*.safetensors", "pytorch_model.bin"):
        if len(found := list(folder.glob(pattern))) == 1:
            return str(found[0])
    raise InputError(f"{key}: {folder} is not a file, nor a folder with one file of weights or one index of shards.")


def _from_shards(index: Path, key: str) -> Checkpoint:
    try:
        # Only files beside the index count, wherever it points.
        shards = sorted({Path(name).name for name in loads(index.read_bytes())["weight_map"].values()})
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{key}: {index.name} is no index of shards, which has a `weight_map`.") from None
    state: State = {}
    for shard in (index.with_name(name or index.name) for name in shards):
        try:
            state |= _content(shard)[0]
        except Exception as error:  # a damaged pickle raises nearly anything
            cause = error if isinstance(error, InputError) else _explanation(error)
            raise InputError(f"{key}: the shard {shard.name} {cause}") from None
    try:
        return _checked(index.name, _chosen(dict(_states(state, "", 0))), {})
    except InputError as error:
        raise InputError(f"{key}: {index.name} {error}") from None


def _content(path: Path) -> tuple[Any, dict[str, Any]]:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError("is only Git LFS's pointer to the file. Fetch it with `git lfs pull`.")
    return _safetensors(path) if start[8:9] == b"{" and start[6:8] == b"\0\0" else _pickled(path)


@lru_cache(maxsize=1)
def _read(path: Path, version: File) -> Checkpoint:
    try:
        content, notes = _content(path)
        states = _chosen(dict(_states(content, "", 0)))
    except InputError:
        raise
    except Exception as error:  # a damaged pickle raises nearly anything
        raise InputError(_explanation(error)) from None
    return _checked(path.name, states, notes)


def _checked(file_name: str, states: dict[str, State], notes: dict[str, Any]) -> Checkpoint:
    if not states:
        raise InputError(f"holds no named tensors. {_REMEDY}")
    for state in states.values():
        if sum(tensor.numel() for tensor in state.values()) > limits.WEIGHTS:
            raise InputError(f"holds more than {limits.WEIGHTS:,} weights, which is the limit.")
        for name, tensor in state.items():
            if (
                tensor.layout != torch.strided
                or tensor.is_quantized
                or tensor.is_complex()
                or tensor.is_meta
                or tensor.is_nested
            ):
                raise InputError(f"holds '{name}' in a sparse, quantised or other special form. Save plain tensors.")
    return Checkpoint(file_name, states, notes)


def _explanation(error: Exception) -> str:
    """PyTorch's own advises turning the guard off."""
    if isinstance(error, OSError) and error.filename:
        return f"cannot be read: {error.strerror}."
    if named := re.search(r"GLOBAL ([\w.]+)", str(error)):
        return f"would run {named[1][:200]}, and files are not allowed to run code. {_REMEDY}"
    return f"is damaged, or is neither a safetensors file nor one that torch.save wrote with its defaults. {_REMEDY}"


def _safetensors(path: Path) -> tuple[State, dict[str, Any]]:
    with safe_open(path, "pt") as file:
        notes: dict[str, Any] = dict(file.metadata() or {})
        state = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (it is no dict)
    for name, text in notes.items():
        with suppress(ValueError, RecursionError):
            notes[name] = loads(text)
    return state, notes


def _pickled(path: Path) -> tuple[Any, dict[str, Any]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if any(
            member.filename.endswith(("constants.pkl", "archive_format", "exported_program.json")) for member in members
        ):
            raise InputError(f"is a TorchScript or .pt2 program, and files are not allowed to run code. {_REMEDY}")
        if sum(member.file_size for member in members) > max(limits.UNPACKED_FREELY, 4 * path.stat().st_size):
            raise InputError("unpacks to far more than its own size, which no checkpoint does.")
    allowed: list[Any] = [*((_Ignored, name) for name in _HARMLESS), *((_Table, name) for name in _HARMLESS_TABLES)]
    # From a file object, since torch.load goes by the suffix of a path.
    with torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        content = torch.load(file, map_location="cpu", weights_only=True)
    return content, _class_order(content) | _scaling(content) if isinstance(content, Mapping) else {}


def _class_order(content: Mapping[Any, Any]) -> dict[str, Any]:
    numbers = content.get("class_to_idx")
    if isinstance(numbers, Mapping) and all(type(number) is int for number in numbers.values()):
        return {"classes": sorted(numbers, key=numbers.__getitem__)}
    return {"classes": content.get("classes", content.get("class_names"))}


def _scaling(content: Mapping[Any, Any]) -> dict[str, Any]:
    """A mean and a deviation that were saved beside the weights."""
    if not any(isinstance(value, Mapping) for value in content.values()):  # then they are among the model's tensors
        return {}
    found = {key: content.get(key) for key in ("mean", "std")}
    found = {key: value.flatten().tolist() if isinstance(value, Tensor) else value for key, value in found.items()}
    is_pair = all(isinstance(value, list | tuple) for value in found.values())
    return {key: list(value or ()) for key, value in found.items()} if is_pair else {}


def _states(content: object, path: str, depth: int) -> Iterator[tuple[str, State]]:
    if not isinstance(content, Mapping) or depth > 3:
        return
    named = {name: value for name, value in content.items() if isinstance(name, str)}
    groups: dict[str, State] = {}
    for name, value in named.items():
        if isinstance(value, Tensor):  # Lightning keeps averaged weights beside the others
            first, dot, rest = name.partition(".")
            group, name = (f"{path}.{first}".lstrip("."), rest) if dot and _EMA.search(first) else (path, name)
            groups.setdefault(group, {})[name] = value.detach()
        elif not _NOT_WEIGHTS.search(name):
            yield from _states(value, f"{path}.{name}".lstrip("."), depth + 1)
    # A loss or a step count may be a tensor too.
    yield from ((name, state) for name, state in groups.items() if any(tensor.ndim > 1 for tensor in state.values()))


def _chosen(states: dict[str, State]) -> dict[str, State]:
    """The usual containers leave out whatever else is there, such as the initial weights of a pruning study."""
    averaged = {name: state for name, state in states.items() if _EMA.search(name)}
    plain = {name: state for name, state in states.items() if name not in averaged}
    usual = {name: state for name, state in plain.items() if _CONTAINERS.fullmatch(name.rpartition(".")[2].lower())}
    plain = {name: state for name, state in usual.items() if name} or usual or plain
    if len(plain) == len(averaged) == 1:
        return dict(zip(("plain", "ema"), (*plain.values(), *averaged.values()), strict=True))
    return {name or "plain": state for name, state in (plain | averaged).items()}


def checkpoint_digest(path: str) -> str:
    """A file's SHA-256. For a folder or an index of shards, that of the hashes of the weights' files, one a line."""
    if Path(path).is_file() and not path.endswith(".index.json"):
        return digest_of_file(path)
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    files = sorted(each for each in folder.iterdir() if each.suffix in (".safetensors", ".bin"))
    return hashlib.sha256("".join(f"{digest_of_file(str(each))}\n" for each in files).encode()).hexdigest()
