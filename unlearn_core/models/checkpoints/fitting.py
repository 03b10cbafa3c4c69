"""Matching a checkpoint's tensors to a network's, strictly, and remembering how to write them back."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from unlearn_core.models.checkpoints.reading import State
from unlearn_core.wording import some_of

# The other widespread names for the layers of a CIFAR ResNet.
_SYNONYMS = {"shortcut": "downsample", "linear": "fc"}
_MEAN = re.compile(r"(|.*\.)(_?(?:\w+_)?)(mean|mu)")
_DEVIATIONS = {"mean": ("std", "stdev", "scale"), "mu": ("sigma", "std")}
# Heads that only help training. They go back into exported weights as they came.
_AUXILIARY = re.compile(r"(AuxLogits|aux[12])\.")
_NO_PART = re.compile(r"n_averaged|(criterion|loss\w*|\w*(acc|accuracy|metrics?))\..*")


@dataclass(frozen=True)
class Fit:
    weights: State  # by the network's names
    masks: State  # of pruned weights: False where they are held at zero
    names: dict[str, str]  # the network's name -> the checkpoint's, where they differ
    extras: State  # what the checkpoint has beside the network, by its names
    scaling: tuple[list[float], list[float]] | None  # the mean and deviation among the extras
    missing: list[str]
    unexpected: list[str]
    misshapen: dict[str, tuple[list[int], list[int]]]  # the checkpoint's shape, and the network's

    @property
    def fits(self) -> bool:
        return not (self.missing or self.unexpected or self.misshapen)

    def differences(self) -> str:
        shapes = [f"{name} is {found} and should be {wanted}" for name, (found, wanted) in self.misshapen.items()]
        kinds = (("It lacks", self.missing), ("It also has", self.unexpected), ("In it,", shapes))
        return " ".join(f"{words} {some_of(names, 5)}." for words, names in kinds if names)


def fit(state: State, wanted: Mapping[str, Tensor], width: int = 3) -> Fit:
    """`width` is the number of an input's channels, or of its features."""
    state, masks = _unpruned(unwrapped(state, wanted), wanted)
    prefix = _prefix(state, wanted)
    own = {key: name for key in state if key.startswith(prefix) and (name := _own_name(key[len(prefix) :], wanted))}
    others = {key: value for key, value in state.items() if key not in own}
    pair = scaling_pair(others, width)
    extras = {key: value for key, value in others.items() if key in pair or _AUXILIARY.match(key.removeprefix(prefix))}
    # If the scaling lies outside the prefix, the user's model is the wrapper around both.
    dropped = prefix if all(key.startswith(prefix) for key in extras) else ""
    weights = {name: state[key] for key, name in own.items()}
    counters = {name: value for name, value in wanted.items() if name.endswith("num_batches_tracked")}
    weights = {name: torch.zeros_like(value, device="cpu") for name, value in counters.items()} | weights
    return Fit(
        weights=weights,
        masks={own[key]: mask for key, mask in masks.items() if key in own},
        names={name: key.removeprefix(dropped) for key, name in own.items() if key.removeprefix(dropped) != name},
        extras={key.removeprefix(dropped): value for key, value in extras.items()},
        scaling=(others[pair[0]].flatten().tolist(), others[pair[1]].flatten().tolist()) if pair else None,
        missing=[name for name in wanted if name not in weights],
        unexpected=[key for key in others if key not in extras and not _NO_PART.fullmatch(key)],
        misshapen={
            name: (list(value.shape), list(wanted[name].shape))
            for name, value in weights.items()
            if value.shape != wanted[name].shape
        },
    )


def scaling_pair(state: Mapping[str, Tensor], width: int = 3) -> tuple[str, ...]:
    """The keys of a mean and a deviation with a value for each channel or feature, if there are such."""
    for key, mean in state.items():
        if (match := _MEAN.fullmatch(key)) and mean.numel() in (1, width):
            for partner in (match[1] + match[2] + word for word in _DEVIATIONS[match[3]]):
                if partner in state and state[partner].numel() == mean.numel():
                    return key, partner
    return ()


def unwrapped(state: State, wanted: Mapping[str, Tensor]) -> State:
    """Remove what DataParallel and torch.compile put into the names, at any depth."""
    wrappers = {"module", "_orig_mod"} - {part for name in wanted for part in name.split(".")}
    plain = {".".join(part for part in key.split(".") if part not in wrappers): value for key, value in state.items()}
    return plain if len(plain) == len(state) else state


def _unpruned(state: State, wanted: Mapping[str, Tensor]) -> tuple[State, State]:
    if any(name.endswith("_orig") for name in wanted):  # the network is pruned in the same way
        return state, {}
    plain, masks = dict(state), {}
    for name in (key.removesuffix("_orig") for key in state if key.endswith("_orig")):
        if (mask := state.get(f"{name}_mask")) is not None and mask.shape == state[f"{name}_orig"].shape:
            plain[name] = plain.pop(f"{name}_orig").float() * plain.pop(f"{name}_mask").float()
            masks[name] = mask.float() != 0
    return plain, masks


def _prefix(state: State, wanted: Mapping[str, Tensor]) -> str:
    """The one, such as `model.`, below which most names are the network's."""
    votes = Counter({"": 0})
    for key in state:
        parts = key.split(".")
        for depth in range(min(len(parts), 4)):
            votes["".join(f"{part}." for part in parts[:depth])] += bool(_own_name(".".join(parts[depth:]), wanted))
    return votes.most_common(1)[0][0]


def _own_name(key: str, wanted: Mapping[str, Tensor]) -> str | None:
    synonym = ".".join(_SYNONYMS.get(part, part) for part in key.split("."))
    return key if key in wanted else synonym if synonym in wanted else None
