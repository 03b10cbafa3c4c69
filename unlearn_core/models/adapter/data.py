"""A user's tensors, `Dataset` or `DataLoader`, as `Examples` that can be fetched in any order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils import data as torch_data

from unlearn_core.errors import InputError
from unlearn_core.models.adapter.batches import Interface, Parsed, parsed
from unlearn_core.models.bundle import Bundle, ModelInputs, mapped, tensors_of
from unlearn_core.models.devices import CPU, sent
from unlearn_core.models.examples import Examples
from unlearn_core.spec.plugin_loading import failure_in

UserData: TypeAlias = tuple[Any, ...] | Mapping[str, Any] | torch_data.Dataset[Any] | torch_data.DataLoader[Any]
_ONE_TENSOR = Interface()
_BATCH = 256


@dataclass(frozen=True, eq=False)
class GivenData:
    """It is held whole as `whole`, or else read as `items` that `collate` makes into a batch."""

    what: str  # the argument's name, for messages
    interface: Interface
    count: int
    whole: Parsed | None = None
    items: Callable[[list[int]], list[Any]] = list
    collate: Callable[[list[Any]], Any] | None = None

    def read(self, rows: Tensor) -> Parsed:
        if self.whole is None:
            with _blamed(self.what):
                return self.batch_of(self.items(rows.tolist()))
        inputs, labels, _ = self.whole
        return Parsed(mapped(inputs, lambda part: part[sent(rows, part.device)]), labels[sent(rows, labels.device)], {})

    def batch_of(self, items: list[Any]) -> Parsed:
        batch = parsed(self.collate(items) if self.collate else _collated(items, self.interface), self.interface)
        if len(batch.labels) != len(items):
            raise InputError(
                f"its collate_fn made {len(batch.labels)} samples of {len(items)}. It should keep each one."
            )
        return batch

    def about(self) -> dict[str, list[str]]:
        """Each sample's `id`, `person` and `group`, as far as the items have them."""
        rows = torch.arange(self.count, device=CPU)
        if self.whole or not self.read(rows[:1]).about:
            return self.whole.about if self.whole else {}
        return _joined_about([self.read(part) for part in rows.split(_BATCH)])

    def examples(self, like: Tensor) -> Examples:
        """Served on the device and in the precision of the weight `like`."""
        return Examples(lambda rows: self.read(rows)[:2], torch.arange(self.count, device=CPU)).like(like)


def given_data(data: Any, what: str, interface: Interface) -> GivenData:
    with _blamed(what):
        given = (
            _of_loader(data, what, interface) if isinstance(data, torch_data.DataLoader) else _of(data, what, interface)
        )
    if not given.count:
        raise InputError(f"{what}: holds no examples.")
    return given


def as_examples(data: UserData, like: Tensor, what: str, interface: Interface = _ONE_TENSOR) -> Examples:
    return given_data(data, what, interface).examples(like)


def pooled(parts: Sequence[GivenData], like: Tensor) -> Examples:
    """The samples of all the parts, numbered in their order."""
    starts, first = torch.tensor([0, *(part.count for part in parts)], device=CPU).cumsum(0), parts[0]
    are_alike = all(part.whole is None and part.collate == first.collate for part in parts)

    def fetch(rows: Tensor) -> tuple[ModelInputs, Tensor]:
        owners = torch.searchsorted(starts, rows.contiguous(), right=True) - 1
        shares = [(parts[owner], rows[owners == owner] - starts[owner]) for owner in owners.unique().tolist()]
        if len(shares) == 1:
            inputs, labels, _ = shares[0][0].read(shares[0][1])
            return inputs, labels
        with _blamed(" and ".join(part.what for part, _ in shares)):
            if are_alike:  # so that their own collate_fn pads them
                batch = first.batch_of([item for part, own in shares for item in part.items(own.tolist())])
            else:
                batch = _joined([part.read(own) for part, own in shares], first.interface)
        order = owners.argsort(stable=True).argsort()
        return batch.inputs[order], batch.labels[order]

    return Examples(fetch, torch.arange(int(starts[-1]), device=CPU)).like(like)


def _of(data: Any, what: str, interface: Interface) -> GivenData:
    is_columns = isinstance(data, tuple) and not all(isinstance(part, tuple) for part in data)
    if is_columns or isinstance(data, Mapping) or (isinstance(data, list) and data and hasattr(data[0], "shape")):
        return _held([parsed(data, interface)], what, interface)
    if isinstance(data, torch_data.IterableDataset):
        data = list(data)
    if isinstance(data, Sized) and hasattr(data, "__getitem__") and not isinstance(data, Tensor | np.ndarray | str):
        return GivenData(what, interface, len(data), items=partial(_items, data, range(len(data))))
    raise InputError(f"expected (inputs, labels), a Dataset or a DataLoader, not {type(data).__name__}.")


def _of_loader(loader: torch_data.DataLoader[Any], what: str, interface: Interface) -> GivenData:
    """Its samples and its `collate_fn` count. Its batch size, its order and `drop_last` do not."""
    if loader.batch_sampler is None:  # its items are whole batches
        return _held([parsed(batch, interface) for batch in loader], what, interface)
    is_stream = isinstance(loader.dataset, torch_data.IterableDataset)
    dataset = list(iter(loader.dataset)) if is_stream else loader.dataset
    rows = range(len(dataset)) if is_stream else _sampled_rows(loader)  # type: ignore[arg-type]
    collate = None if loader.collate_fn is torch_data.default_collate else loader.collate_fn
    return GivenData(what, interface, len(rows), items=partial(_items, dataset, rows), collate=collate)


def _sampled_rows(loader: Any) -> Sequence[int]:
    """Every row that the loader can give. One pass of a sampler that draws at random may miss some."""
    sampler = getattr(loader.batch_sampler, "sampler", None)
    if isinstance(sampler, torch_data.RandomSampler | torch_data.SequentialSampler):
        return range(len(sampler.data_source))
    if isinstance(sampler, torch_data.DistributedSampler):
        return range(len(loader.dataset))
    if isinstance(sampler, torch_data.WeightedRandomSampler):
        return np.flatnonzero(sampler.weights.numpy()).tolist()
    if isinstance(sampler, torch_data.SubsetRandomSampler):
        drawn: Iterable[Any] = sampler.indices
    else:
        drawn = sampler if type(loader.batch_sampler) is torch_data.BatchSampler else chain(*loader.batch_sampler)  # type: ignore[assignment]
    return list(dict.fromkeys(map(int, drawn)))


def _items(dataset: Any, rows: Sequence[int], positions: list[int]) -> list[Any]:
    return [dataset[rows[position]] for position in positions]


def _held(batches: list[Parsed], what: str, interface: Interface) -> GivenData:
    whole = _joined(batches, interface) if len(batches) > 1 else next(iter(batches), None)
    return GivenData(what, interface, len(whole.labels) if whole else 0, whole)


def _collated(items: list[Any], interface: Interface) -> Any:
    """As `default_collate`, but a list of numbers is a tensor, and a tokenizer's output is padded."""
    first = items[0]
    if isinstance(first, Mapping):
        columns = {key: [item[key] for item in items] for key in first}
        if "attention_mask" in first:
            for key in (key for key in first if np.shape(first[key]) == np.shape(first["attention_mask"])):
                rows = [torch.as_tensor(each, device=CPU).reshape(1, -1) for each in columns[key]]
                columns[key] = list(_padded(rows, key, interface))
        return {key: _collated(column, interface) for key, column in columns.items()}
    if isinstance(first, list) and first and isinstance(first[0], int | float):
        return torch.tensor(items, device=CPU)
    if isinstance(first, tuple | list):
        return tuple(_collated(list(column), interface) for column in zip(*items, strict=True))
    if isinstance(first, Tensor | np.ndarray) and len({each.shape for each in items}) > 1:
        raise InputError("its items differ in shape. Give a DataLoader whose collate_fn pads or resizes them.")
    # Anything else, such as a PIL image, is refused only if the model turns out to need it.
    return (
        torch_data.default_collate(items)
        if isinstance(first, Tensor | np.ndarray | np.number | int | float)
        else _kept(items)
    )


def _kept(items: list[Any]) -> Any:
    return items if isinstance(items[0], str) else [type(item).__name__ for item in items]


def _joined(batches: list[Parsed], interface: Interface) -> Parsed:
    first = batches[0].inputs
    keys = list(first.tensors) if isinstance(first, Bundle) else [0]
    columns = {}
    for key, parts in zip(keys, zip(*(tensors_of(batch.inputs) for batch in batches), strict=True), strict=True):
        if len({part.shape[1:] for part in parts}) > 1 and "attention_mask" not in keys:
            raise InputError("the inputs differ in shape. Pad them alike, or give DataLoaders with one collate_fn.")
        columns[key] = _padded([part.to(parts[0].device) for part in parts], key, interface)
    inputs = replace(first, tensors=columns) if isinstance(first, Bundle) else columns[0]
    return Parsed(inputs, torch.cat([batch.labels.to(CPU) for batch in batches]), _joined_about(batches))


def _joined_about(batches: list[Parsed]) -> dict[str, list[str]]:
    return {role: [name for batch in batches for name in batch.about.get(role, ())] for role in batches[0].about}


def _padded(parts: list[Tensor], key: object, interface: Interface) -> Tensor:
    if parts[0].ndim == 2 and len(widths := {part.shape[1] for part in parts}) > 1:
        filling = interface.pad_token if key == "input_ids" else 0
        parts = [functional.pad(part, (0, max(widths) - part.shape[1]), value=filling) for part in parts]
    return torch.cat(parts)


@contextmanager
def _blamed(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # a dataset and a collate_fn are the user's code
        raise InputError(f"{what}: could not be read: {failure_in(error)}") from error
