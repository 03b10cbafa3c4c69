"""A program's own model and data, checked, and made into the problem that a spec would give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import nn

from unlearn_core.data.dataset import Rows, SampleSet, Strings
from unlearn_core.data.request import Forgotten, request_for, shortcut_request
from unlearn_core.errors import InputError
from unlearn_core.models.adapter.batches import Interface, as_names
from unlearn_core.models.adapter.data import GivenData, UserData, given_data, pooled
from unlearn_core.models.adapter.network import adopt, checked_labels, plain_copy
from unlearn_core.models.bundle import Bundle, are_continuous, tensors_of
from unlearn_core.models.devices import CPU
from unlearn_core.models.examples import Examples
from unlearn_core.models.inputs import Inputs
from unlearn_core.models.task import EVALUATION_BATCH
from unlearn_core.monitor import Monitor
from unlearn_core.problems.classification.problem import ClassificationProblem
from unlearn_core.spec.run_spec import Spec
from unlearn_core.wording import counted

RequestKind = Literal["classes", "samples"]
# By the name of a part of the data, a name for each of its samples.
Names = Mapping[str, Any]

MOST_MEASURED = 10_000
_MOSTLY, _MORE_THAN_CHANCE = 0.9, 3
_SPLITS = {"forget": "train", "retain": "train", "validation": "val", "test": "test"}


@dataclass(frozen=True, eq=False)
class GivenProblem:
    model: nn.Module  # a copy that gives logits
    classes: list[str]
    parts: dict[str, GivenData]  # `forget`, and whichever of `retain`, `validation` and `test` were given
    examples: dict[str, Examples]
    labels: dict[str, Rows]
    kind: RequestKind

    @classmethod
    def of(cls, model: nn.Module, what: str, request: RequestKind | None, **data: UserData | None) -> Self:
        if request not in (None, "classes", "samples"):
            raise InputError(f"request: should be 'classes' or 'samples', not {request!r}.")
        copy = plain_copy(model, what)
        like, interface = next(copy.parameters()), Interface.of(copy)
        if like.dtype not in (torch.float32, torch.float64):
            raise InputError(f"{what}: small steps vanish in {like.dtype}. Pass model.float().")
        first = next(iter(data))  # which cannot be left out
        parts = {
            name: given_data(part, name, interface) for name, part in data.items() if part is not None or name == first
        }
        examples = {name: part.examples(like) for name, part in parts.items()}
        count = adopt(copy, examples[first].first_inputs())
        labels = {name: checked_labels(copy, each, count, name).to(CPU).numpy() for name, each in examples.items()}
        named = sorted(interface.class_numbers, key=interface.class_numbers.__getitem__)
        classes = named if len(named) == count else list(map(str, range(count)))
        return cls(copy, classes, parts, examples, labels, request or _kind_of(labels))

    def adopted(self, model: nn.Module, what: str) -> nn.Module:
        """A copy of another of the user's models, beside this one."""
        like = next(self.model.parameters())
        copy = plain_copy(model, what).to(like.device, like.dtype)
        if (count := adopt(copy, self.examples["forget"].first_inputs())) != len(self.classes):
            raise InputError(f"{what}: has {count} classes, and the original {len(self.classes)}.")
        return copy

    def with_validation_as_test(self) -> Self:
        """For `unlearn()`, whose validation data is the only unseen data."""

        def renamed(named: Mapping[str, Any]) -> dict[str, Any]:
            return {name.replace("validation", "test"): each for name, each in named.items()}

        return replace(self, parts=renamed(self.parts), examples=renamed(self.examples), labels=renamed(self.labels))

    def check_apart(self, part: str, whole: str) -> list[str]:
        """It is easy to pass one set twice. Gives a warning if only some samples are in both."""
        if part not in self.parts or whole not in self.parts:
            return []
        kept, count = _fingerprints(self.examples[whole]), self.parts[part].count
        distinct = set(kept)
        if len(distinct) < len(kept) / 2:  # in data of few possible values, equal samples are different people
            return []
        shared = sum(each in distinct for each in _fingerprints(self.examples[part]))
        if shared >= _MOSTLY * count and count >= _MORE_THAN_CHANCE:
            raise InputError(f"{whole}: holds {shared:,} of the {count:,} samples of {part}. Take them out of it.")
        learnt = ", which the model still learns" * (whole == "retain")
        return [f"{whole} has copies of {counted(shared, 'forgotten sample')}{learnt}."] * bool(
            shared and part == "forget"
        )

    def problem(
        self, spec: Spec, monitor: Monitor, people: Names | None, groups: Names | None
    ) -> ClassificationProblem:
        """Of a large retained set, only a sample is used to measure an erasure."""
        about = {name: part.about() for name, part in self.parts.items()}
        subjects, strata = (
            self._column(about, "person", people, "people"),
            self._column(about, "group", groups, "groups"),
        )
        owner = np.repeat(list(self.parts), [part.count for part in self.parts.values()])
        forget, retain = (np.flatnonzero(owner == name) for name in ("forget", "retain"))
        labels = np.concatenate(list(self.labels.values()))
        # Every retained class and person stays among them.
        firsts = [
            retain[np.unique(each[retain], return_index=True)[1]] for each in (labels, subjects) if each is not None
        ]
        if spec.forget.reason == "erasure":
            retain = np.unique(np.concatenate([np.random.default_rng(0).permutation(retain)[:MOST_MEASURED], *firsts]))
        splits = {"train": np.concatenate([forget, retain])}
        splits |= {_SPLITS[name]: np.flatnonzero(owner == name) for name in ("validation", "test")}
        data = SampleSet(
            np.empty((len(labels), 0)), "", self._ids(about), labels, self.classes, splits, strata, subjects
        )
        classes = np.unique(labels[forget]).tolist() if self.kind == "classes" else []
        request, like = request_for(data, classes, forget, retain, Forgotten(), []), next(self.model.parameters())
        request = shortcut_request(data, Forgotten()) if spec.forget.reason == "shortcut" else request
        example = self.examples["forget"].first_inputs()
        inputs = Inputs(
            pooled(list(self.parts.values()), like),
            tuple(example.shape[1:]) if are_continuous(example) else (),
            None,
            {},
        )
        request = replace(request, reason=spec.forget.reason)
        return ClassificationProblem(spec, data, request, like.device, monitor=monitor, inputs=inputs)

    def _ids(self, about: Mapping[str, dict[str, list[str]]]) -> Strings:
        """A forgotten sample goes by its own id, or else by its place in `forget`."""
        ids = {name: [f"{name}/{number}" for number in range(part.count)] for name, part in self.parts.items()}
        own = about["forget"].get("id", [])
        ids["forget"] = own if len(set(own)) == len(ids["forget"]) else list(map(str, range(len(ids["forget"]))))
        return np.concatenate(list(ids.values()))

    def _column(
        self, about: Mapping[str, dict[str, list[str]]], role: str, given: Names | None, key: str
    ) -> Strings | None:
        if not isinstance(given, Mapping | None) or set(given or ()) - self.parts.keys():
            raise InputError(f"{key}: expected a dict with a list for some of {', '.join(self.parts)}.")
        found = {name: each[role] for name, each in about.items() if role in each}
        found |= {name: as_names(values) for name, values in (given or {}).items()}
        if not found:
            return None
        for name, part in self.parts.items():
            # Without them, the samples of one unseen person would count as those of many.
            count = len(found.setdefault(name, [""] * part.count * (name == "retain")))
            if count != part.count:
                raise InputError(
                    f"{key}: has {count:,} names for {name}, which has {part.count:,} samples. Give one for each."
                )
        return np.concatenate([found[name] for name in self.parts])


def _kind_of(labels: Mapping[str, Rows]) -> RequestKind:
    if "retain" in labels:
        return "samples" if np.isin(labels["forget"], labels["retain"]).any() else "classes"
    return "samples" if len(labels) > 1 else "classes"


def _fingerprints(examples: Examples) -> list[int]:
    """Padding is left out, since it differs from one batch to the next."""
    found = []
    for batch in examples.batches(EVALUATION_BATCH):
        parts = [part.to(CPU).numpy() for part in tensors_of(batch.inputs)]
        mask = batch.inputs.tensors.get("attention_mask") if isinstance(batch.inputs, Bundle) else None
        for row, label in enumerate(batch.labels.tolist()):
            own = [part[row] for part in parts] if mask is None else [parts[0][row][mask[row].to(CPU).numpy() > 0]]
            found.append(hash((*(each.tobytes() for each in own), label)))
    return found
