"""Images whose class and split are in their paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from unlearn_core.data import limits
from unlearn_core.data.catalogue import Catalogue, ImageFiles
from unlearn_core.data.encodings import decoded_text
from unlearn_core.data.files import FileTree
from unlearn_core.data.names import IMAGE_KINDS, SPLIT_WORDS, as_path, is_image, split_named_in, tidy
from unlearn_core.data.tables.formats import TABLE_SUFFIXES
from unlearn_core.errors import InputError
from unlearn_core.spec.data import NICO_PAIRING, Layout
from unlearn_core.wording import Note, counted, some_of

_EXPECTED = (
    "Expected a folder for each class, files named like cat_12.jpg, or a table of paths and labels; train, val and "
    "test folders may hold those."
)
_NUMBERED = re.compile(r"(.+?)[ _.-]+\(?\d+\)?\.\w+")
_TINY_IMAGENET_LABELS = "val/val_annotations.txt"
_SPLIT_LIST = re.compile(r"(?:.*/)?([^/]+)_([a-z]+)\.txt")
# What datasets have beside their images. Any other file may be an image that the user expects to be read.
_NO_IMAGES = (
    *TABLE_SUFFIXES,
    *(".txt", ".md", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".html", ".py", ".ipynb"),
    *("thumbs.db", "desktop.ini", "readme", "license", "licence"),
)


class _Image(NamedTuple):
    file: str
    id: str  # the path below any wrapping folders
    split: str
    folders: list[str]  # apart from the split's


def folder_catalogue(tree: FileTree, layout: Layout, encoding: str | None, title: str = "") -> Catalogue:
    """With a `title`, images that lie together are one class, named after their folder or else so."""
    files = sorted(filter(is_image, tree.files))
    unread = sorted(name for name in tree.files if not is_image(name) and not name.lower().endswith(_NO_IMAGES))
    kinds = f"{counted(len(unread), 'file')} of a kind that is not read ({IMAGE_KINDS} are): {some_of(unread, 5)}."
    if not files:
        raise InputError(f"data.source: holds no images and no table{f', but {kinds}' if unread else '.'} {_EXPECTED}")
    wrapper = wrapping_folders(files)
    images, warnings = with_splits(files, wrapper), list[str]()
    words = None
    if layout == "auto" and wrapper + _TINY_IMAGENET_LABELS in tree.files:
        images, layout, words = _as_tiny_imagenet(tree, wrapper, images, encoding), "class", "Tiny-ImageNet"
        warnings.append(
            Note("Tiny-ImageNet's test images have no labels, so its validation images serve as the test split.")
        )
    elif layout == "auto":
        layout, warnings = _likeliest(images)
    if layout == "group/class":
        images = _with_listed_splits(tree, images, encoding, warnings)
    warnings += [f"Left out {kinds}"] if unread else []

    roles = layout.split("/")
    alone = _as_one_class(images, wrapper.rstrip("/").rpartition("/")[2] or title) if title else []
    if layout == "file-name":
        named = ((image, _NUMBERED.fullmatch(image.id.rpartition("/")[2])) for image in images)
        images, roles = [image._replace(folders=[match[1]]) for image, match in named if match], ["class"]
    images = [image for image in images if len(image.folders) >= len(roles)]
    if is_alone := bool(alone and layout == "file-name" and len({each.folders[0] for each in images}) < 2):
        images, words = alone, "images of one class"
    of = {role: np.array([image.folders[place] for image in images], str) for place, role in enumerate(roles)}
    classes = sorted(set(of["class"].tolist()))
    if (len(classes) < 2 and not is_alone) or all(name.lower() in SPLIT_WORDS for name in classes):
        also = f" It also has {kinds}" if unread else ""
        raise InputError(f"data.source: found fewer than two classes to train on. {_EXPECTED}{also}")
    if len(images) < len(files):
        strays = sorted(set(files) - {image.file for image in images})
        warnings.append(f"Left out {counted(len(strays), 'image')} of no known class: {some_of(strays, 5)}.")
    return Catalogue(
        layout=words or ("images named by class" if layout == "file-name" else f"images in {layout} folders"),
        inputs=ImageFiles(tree, [image.file for image in images]),
        ids=np.array([image.id for image in images]),
        class_of=of["class"],
        classes=classes,
        split_of=np.array([image.split for image in images], "<U5"),
        groups=of.get("group"),
        subjects=of.get("subject"),
        warnings=warnings,
        faults=dict.fromkeys(unread, "of a kind that is not read"),
    )


def _as_one_class(images: list[_Image], name: str) -> list[_Image]:
    """Empty unless they all lie in one folder, or in one folder of each split."""
    if not any("/" in image.id for image in images):
        return [image._replace(folders=[name]) for image in images]
    folders = {tuple(image.folders) for image in images}
    is_split = len({image.split for image in images}) > 1
    return images if is_split and list(map(len, folders)) == [1] else []


def wrapping_folders(files: Iterable[str]) -> str:
    """The path that encloses the whole dataset. A few loose files beside it, such as a preview, do not count."""
    folders = Counter(file[: file.rfind("/") + 1] for file in files)
    wrapper = ""
    while True:
        inside = Counter[str]()
        for folder, count in folders.items():
            if folder.startswith(wrapper) and folder != wrapper:
                inside[folder[: folder.index("/", len(wrapper)) + 1]] += count
        if len(inside) != 1 or inside.total() <= folders[wrapper]:
            return wrapper
        (wrapper,) = inside


def with_splits(files: list[str], wrapper: str) -> list[_Image]:
    """The splits' folders may hold the classes', or be inside each of them."""
    ids = {file: file[len(wrapper) :] for file in files if file.startswith(wrapper)}
    folder_of = {file: name.rpartition("/")[0] for file, name in ids.items()}
    parts = {folder: folder.split("/") if folder else [] for folder in set(folder_of.values())}

    placed = _placed(parts, Counter(folder_of.values()), 0) or _placed(parts, Counter(folder_of.values()), 1)
    if not placed:
        return [_Image(file, name, "train", parts[folder_of[file]]) for file, name in ids.items()]
    return [_Image(file, ids[file], *placed[folder]) for file, folder in folder_of.items() if folder in placed]


def _placed(parts: dict[str, list[str]], counts: Counter[str], level: int) -> dict[str, tuple[str, list[str]]]:
    """Each folder's split and the rest of its path, if the folders at `level` are splits and not just classes."""
    named = ((folder, path, split_named_in(path[level])) for folder, path in parts.items() if len(path) > level)
    placed = {folder: (split, path[:level] + path[level + 1 :]) for folder, path, split in named if split}
    splits = {split for split, _ in placed.values()}
    holds_folders = any(len(rest) > level for _, rest in placed.values())
    if "train" not in splits or 2 * sum(map(counts.__getitem__, placed)) < counts.total():
        return {}
    for split in splits if level == 0 else ():  # an archive unpacked into its own name: train/train/cat
        rests = [rest for own, rest in placed.values() if own == split]
        while all(len(rest) > 1 for rest in rests) and len({rest[0] for rest in rests}) == 1 and len(rests) > 1:
            for rest in rests:
                del rest[0]
    return placed if len(splits) > 1 or holds_folders else {}


def _likeliest(images: list[_Image]) -> tuple[Layout, list[str]]:
    inner: dict[str, set[str]] = defaultdict(set)
    for folders in {tuple(image.folders[:2]) for image in images if image.folders}:
        inner[folders[0]].update(folders[1:])
    if len(inner) < 2:
        return "file-name", []
    if all(inner.values()) and inner.keys() <= set(NICO_PAIRING.values()):
        return "group/class", []
    if len(shared := sorted(set.intersection(*inner.values()))) > 1:
        doubt = (
            f"Took the outer folders ({some_of(sorted(inner), 3)}) as the classes, but each holds the same inner ones "
            f"({some_of(shared, 3)}). If those are the classes, set data.layout to 'group/class' or 'subject/class'."
        )
        return "class", [doubt]
    return "class", []


def _with_listed_splits(
    tree: FileTree, images: list[_Image], encoding: str | None, warnings: list[str]
) -> list[_Image]:
    """NICO++ has lists such as `autumn_test.txt`, with lines such as `NICO_DG/autumn/hot air balloon/1.jpg 7`."""
    groups, splits, listed = {image.folders[0] for image in images if image.folders}, dict[str, str](), set()
    for name in sorted(tree.files):
        if (match := _SPLIT_LIST.fullmatch(name)) and match[1] in groups and match[2] in SPLIT_WORDS:
            listed.add(match[1])
            for line in decoded_text(tree.read(name, limits.LIST_BYTES), name, encoding).splitlines():
                path = re.sub(r"\s+\d+$", "", as_path(tidy(line)))
                splits["/".join(path.casefold().split("/")[-3:])] = SPLIT_WORDS[match[2]]
    found = {image.file: splits.get("/".join(image.id.casefold().split("/")[-3:])) for image in images}
    if not any(found.values()):
        return images
    warnings.append(Note(f"The splits of {some_of(sorted(listed))} are those that their lists give."))
    if unlisted := [image.id for image in images if not found[image.file]]:
        warnings.append(
            f"Took {counted(len(unlisted), 'image')} that no list names for training: {some_of(unlisted, 5)}."
        )
    return [image._replace(split=found[image.file] or image.split) for image in images]


def _as_tiny_imagenet(tree: FileTree, wrapper: str, images: list[_Image], encoding: str | None) -> list[_Image]:
    text = decoded_text(tree.read(wrapper + _TINY_IMAGENET_LABELS, limits.LIST_BYTES), _TINY_IMAGENET_LABELS, encoding)
    class_of = {cells[0]: cells[1] for cells in map(str.split, text.splitlines()) if len(cells) > 1}
    labelled = [image for image in images if image.split == "train"]
    for image in images:
        if image.split == "val" and (name := class_of.get(image.id.rpartition("/")[2])):
            labelled.append(image._replace(split="test", folders=[name]))
    return labelled
