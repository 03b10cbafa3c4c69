"""The one way in to data, built in or the user's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from unlearn_core.data import decoding, fashion, limits
from unlearn_core.data.assembly import assemble, with_listed_splits
from unlearn_core.data.catalogue import Catalogue, Features, ImageFiles, Images, Texts
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.downloads import downloaded
from unlearn_core.data.layouts.recognition import open_tree, read_catalogue
from unlearn_core.data.storage import Storage
from unlearn_core.errors import InputError, suggest
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES, DataSpec, ReadOptions
from unlearn_core.spec.language import BIOGRAPHIES
from unlearn_core.spec.sections import ForgetSpec

# Whether to decode the images: `if cheap` does so if they are few, or were decoded before.
Decode = Literal["always", "if cheap", "never"]

_CHEAP_FILES, _CHEAP_BYTES = 15_000, 100 * limits.MB
# A screen reads its source on every click.
_latest: dict[tuple[str, str], Catalogue] = {}


@dataclass(frozen=True)
class Source:
    data: SampleSet
    catalogue: Catalogue | None = None  # None for the built-in data
    # Gives some rows' images. If it is set, the data's own are blank, and unreadable ones are not yet left out.
    undecoded: Callable[[Rows], decoding.Pixels] | None = None

    def pictures(self, rows: Rows) -> decoding.Pixels:
        return self.undecoded(rows) if self.undecoded else np.array(self.data.inputs[rows])


def open_source(spec: DataSpec, seed: int, storage: Storage, request: ForgetSpec, decode: Decode) -> Source:
    """What `request` lists stays in training when a split is cut."""
    if spec.source in BUILT_IN_SOURCES:
        return _built_in(spec, seed, storage, decode)
    if (options := spec.reading().model_dump_json()) not in storage.catalogues:
        storage.catalogues[options] = _catalogue_of(spec.reading(), storage)
    catalogue = storage.catalogues[options]
    classes, inputs = chosen_classes(spec, catalogue.classes, catalogue.class_spellings), catalogue.inputs
    if isinstance(inputs, Features | Texts):
        return Source(assemble(catalogue, None, spec, classes, seed, request), catalogue)
    decoded = decoded_images(inputs, len(catalogue.ids), spec, storage, decode)
    data = assemble(catalogue, decoded, spec, classes, seed, request)
    return Source(data, catalogue, None if decoded else partial(decoded_now, inputs, decoding.Framing.of(spec)))


def decoded_images(
    images: Images, count: int, spec: DataSpec, storage: Storage, decode: Decode
) -> decoding.Decoded | None:
    if decode == "never":
        return None
    framing = decoding.Framing.of(spec)
    key = {"version": decoding.VERSION, "source": spec.source, "files": images.stamp, "framing": framing}
    is_few = count <= _CHEAP_FILES and max(images.size, count * spec.image_size**2 * 3) <= _CHEAP_BYTES
    if decode == "always" or is_few or storage.has("images", key):
        write = partial(decoding.write_decoded, images, count, framing, storage.monitor)
        return storage.keep("images", key, write, decoding.read_decoded)
    return None


def decoded_now(images: Images, framing: decoding.Framing, rows: Rows) -> decoding.Pixels:
    with images.reader() as read:
        return decoding.decode_rows(read, framing, rows.tolist())[0]


def _built_in(spec: DataSpec, seed: int, storage: Storage, decode: Decode) -> Source:
    if spec.pairing:
        raise InputError("data.pairing: is for your own data. The built-in shortcut is set by data.aligned_share.")
    classes = chosen_classes(spec, fashion.CLASSES)
    outline, garments = fashion.fashion_outline(spec, classes, seed)
    outline = with_listed_splits(outline, spec)
    key = {**spec.model_dump(include={"source", "image_size", "aligned_share", "train_per_class"}), "seed": seed}
    key["classes"] = classes
    if decode != "never" and outline.inputs.nbytes <= _CHEAP_BYTES:
        return Source(fashion.in_memory(outline, garments))
    if decode == "always" or (decode == "if cheap" and storage.has("painted", key)):
        write = partial(fashion.write_painted, outline, garments, storage.monitor)
        return Source(storage.keep("painted", key, write, partial(fashion.read_painted, outline)))
    return Source(outline, undecoded=garments.pixels)


def _catalogue_of(reading: ReadOptions, storage: Storage) -> Catalogue:
    path = Path(reading.source)
    if reading.source in DOWNLOADABLE_SOURCES:
        path = downloaded(reading.source, storage, allowed=reading.download)
    tree = open_tree(path, storage)
    key = reading.model_dump_json(), tree.stamp(tree.files)
    if catalogue := _latest.get(key):
        return catalogue
    catalogue = read_catalogue(path, tree, reading)
    _latest.clear()
    # The stamp does not cover images that lie outside the tree, or a tar's copy in the cache.
    if not isinstance(catalogue.inputs, ImageFiles) or (path.is_dir() and not reading.image_folder):
        _latest[key] = catalogue
    return catalogue


def release_catalogue() -> None:
    """Drop the catalogue from memory, so that no copy of the rows stays in this process."""
    _latest.clear()


def chosen_classes(spec: DataSpec, available: list[str], spellings: Mapping[str, str] | None = None) -> list[str]:
    """The classes in use, in the order of the model's outputs."""
    if spec.classes is None and not spec.pairing:
        return fashion.DEFAULT_CLASSES.get(spec.source, available)
    key, names = ("data.pairing", list(spec.pairing or {})) if spec.classes is None else ("data.classes", spec.classes)
    names = respelt_classes(names, spellings or {})
    require_known(key, names, available)
    if len(names) < 2:
        raise InputError(f"{key}: a classifier needs at least two classes.")
    return [name for name in available if name in names]


def respelt_classes(names: list[str], spellings: Mapping[str, str]) -> list[str]:
    """A class may be named in any spelling that the data has."""
    return list(dict.fromkeys(spellings.get(name, name) for name in names))


def require_known(key: str, names: list[str], classes: list[str]) -> None:
    if unknown := [name for name in names if name not in classes]:
        lines = (f"{key}: the data has no class '{name}'. {suggest(name, classes)}" for name in unknown[:10])
        raise InputError("\n".join(lines))


def source_name(source: str, seed: int) -> str:
    """The built-in images are the same under each of their names, and each seed makes up other biographies."""
    if source in BUILT_IN_SOURCES:
        return "fashion"
    return f"{source}/{seed}" if source == BIOGRAPHIES else source
