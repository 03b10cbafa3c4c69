"""MNIST, Fashion-MNIST, CIFAR-10 and CIFAR-100, in the files that torchvision keeps."""

import io
import math
import pickle
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data import fashion, limits
from unlearn_core.data.catalogue import Catalogue, ImageArray
from unlearn_core.data.files import FileTree
from unlearn_core.data.names import composed
from unlearn_core.errors import InputError
from unlearn_core.wording import some_of

_MARKERS = re.compile(r"(|.*/)(train-images[-.]idx3-ubyte(?:\.gz)?|batches\.meta|meta)")
_DIGITS = list("0123456789")

Part = tuple[NDArray[np.uint8], NDArray[Any]]  # images and labels


def array_catalogue(tree: FileTree, source: str) -> Catalogue | None:
    """Read array files, or return None. `source` tells MNIST from Fashion-MNIST, whose files have the same names."""
    markers = (_MARKERS.fullmatch(name) for name in tree.files if name.endswith(("ubyte", ".gz", "meta")))
    found = {
        match[1]: match[2] for match in markers if match and (match[2] != "meta" or match[1] + "train" in tree.files)
    }
    if not found:
        return None
    if len(found) > 1:
        raise InputError(f"data.source: holds several datasets. Point it at one of {some_of(sorted(found))}.")
    ((folder, marker),) = found.items()

    def read(*names: str) -> bytes:
        for name in names:
            if folder + name in tree.files:
                return tree.read(folder + name, limits.TABLE_BYTES)
        raise InputError(f"data.source: {folder + names[0]} is missing.")

    try:
        if marker.startswith("train-images"):
            is_fashion = (
                "fashion" in "/".join(f"{source}/{folder}".replace("\\", "/").strip("/").split("/")[-2:]).lower()
            )
            layout, classes = ("Fashion-MNIST", fashion.CLASSES) if is_fashion else ("MNIST", _DIGITS)
            parts = [_idx_part(read, name) for name in ("train", "t10k")]
        elif marker == "meta":
            layout, classes = "CIFAR-100", _unpickled(read(marker))["fine_label_names"]
            parts = [_cifar_part([read(name)], "fine_labels") for name in ("train", "test")]
        else:
            layout, classes = "CIFAR-10", _unpickled(read(marker))["label_names"]
            batches = [read(f"data_batch_{number}") for number in range(1, 6)]
            parts = [_cifar_part(batches, "labels"), _cifar_part([read("test_batch")], "labels")]
        return _catalogue(layout, [composed(_text(name)) for name in classes], *parts)
    except InputError:
        raise
    except Exception as error:  # a damaged pickle raises nearly anything
        raise InputError(f"data.source: the files beside {folder + marker} are damaged: {str(error)[:200]}.") from None


def _catalogue(layout: str, classes: list[str], train: Part, test: Part) -> Catalogue:
    if any(len(images) != len(labels) or labels.min() < 0 for images, labels in (train, test)):
        raise ValueError("the labels do not fit the images")
    pixels, labels = (np.concatenate(pair) for pair in zip(train, test, strict=True))
    counts = [len(train[1]), len(test[1])]
    return Catalogue(
        layout=layout,
        inputs=ImageArray(pixels),
        ids=np.array([*map(str, range(counts[0])), *(f"test/{index}" for index in range(counts[1]))]),
        class_of=np.array(classes)[labels],
        classes=[classes[label] for label in np.unique(labels)],
        split_of=np.repeat(["train", "test"], counts),
    )


def _idx_part(read: Callable[..., bytes], prefix: str) -> Part:
    def array(what: str, dimensions: int) -> NDArray[np.uint8]:
        names = (f"{prefix}-{what}{mark}idx{dimensions}-ubyte{end}" for mark in "-." for end in ("", ".gz"))
        content = read(*names)
        magic, *shape = struct.unpack_from(f">{1 + dimensions}I", content)
        if magic != 0x800 + dimensions or not math.prod(shape):
            raise ValueError("not an IDX file of bytes")
        return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)

    return array("images", 3), array("labels", 1)


def _cifar_part(contents: list[bytes], key: str) -> Part:
    batches = [_unpickled(content) for content in contents]
    planes = np.concatenate([batch["data"].array() for batch in batches]).reshape(-1, 3, 32, 32)
    labels = [int(label) for batch in batches for label in _items(batch[key])]
    return planes.transpose(0, 2, 3, 1), np.array(labels)


def _items(values: Any) -> Any:
    return values.array() if isinstance(values, _Inert) else values


def _text(value: object) -> str:
    if not isinstance(value, str | bytes):
        raise ValueError("a name is not text")
    return value.decode("latin-1") if isinstance(value, bytes) else value


class _Inert:
    """Takes the place of each of NumPy's constructors, and only remembers what it was given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> NDArray[Any]:
        if self.state:
            _, shape, kind, by_column, content = self.state
        else:  # protocol 5
            content, kind, shape, order = self.arguments[:4]
            by_column = order == "F"
        if isinstance(content, _Inert):  # protocol 2 writes bytes as a call that encodes text
            content = content.arguments[0]
        if not re.fullmatch("[ui][1248]", code := kind.arguments[0]):
            raise ValueError("an array does not hold whole numbers")
        values = np.frombuffer(content.encode("latin-1") if isinstance(content, str) else content, code)
        return values.reshape(shape, order="F" if by_column else "C").astype(np.uint8)


class _DataOnly(pickle._Unpickler):  # the one in Python: the one in C allocates whatever a damaged file asks for
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" or (module, name) == ("_codecs", "encode"):
            return type(name, (_Inert,), {})
        raise InputError(f"data.source: a CIFAR file would run {module}.{name}, and files are not allowed to run code.")


def _unpickled(content: bytes) -> dict[str, Any]:
    loaded = _DataOnly(io.BytesIO(content), encoding="latin-1").load()
    return {_text(key.arguments[0] if isinstance(key, _Inert) else key): value for key, value in loaded.items()}
