"""From a catalogue to a `SampleSet`: choose the classes, settle the splits, and say what is wrong with them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlearn_core.data import splitting
from unlearn_core.data.catalogue import Catalogue, Features, Texts
from unlearn_core.data.dataset import ALIGNED, CONFLICTING, SPLITS, Rows, SampleSet, blank_images
from unlearn_core.data.decoding import Decoded
from unlearn_core.data.id_lists import ListOptions
from unlearn_core.data.listed import listed_in, listed_samples
from unlearn_core.errors import InputError, suggest
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import Note, counted, some_of

_WORDS = {"train": "train", "val": "validation", "test": "test"}


def assemble(
    catalogue: Catalogue, decoded: Decoded | None, spec: DataSpec, classes: list[str], seed: int, request: ForgetSpec
) -> SampleSet:
    """No sample that `request` lists is set aside: it could not be forgotten then."""
    data = with_listed_splits(as_given(catalogue, decoded, spec, classes), spec)
    if empty := sorted(set(classes) - {classes[label] for label in np.unique(data.labels[data.splits["train"]])}):
        raise InputError(
            f"data.source: these classes have no readable training {data.noun}: {some_of(empty)}. Mend that, or leave "
            "them out of data.classes."
        )
    needed = np.zeros(len(data.ids), bool)
    if not (listed := listed_in(request, data)).are_classes:
        needed[listed.all_rows()] = True
    data = _with_shared_people_noted(_with_cuts(data, spec, seed, needed))
    return _with_leaks_noted(data, decoded) if decoded else data


def as_given(catalogue: Catalogue, decoded: Decoded | None, spec: DataSpec, classes: list[str]) -> SampleSet:
    label_of = {name: label for label, name in enumerate(classes)}
    labels = np.array([label_of.get(name, -1) for name in catalogue.class_of.tolist()], np.int64)
    warnings, faults = list(catalogue.warnings), dict[str, str]()
    if decoded and decoded.unreadable:
        labels[list(decoded.unreadable)] = -1
        faults = {str(catalogue.ids[row]): why for row, why in decoded.unreadable.items()}
        for why in sorted(set(faults.values())):
            names = [name for name, fault in faults.items() if fault == why]
            warnings.append(f"Left out {counted(len(names), 'unreadable file')} ({why}): {some_of(names, 20)}.")
    source = catalogue.inputs
    inputs: NDArray[Any]
    if isinstance(source, Features | Texts):
        inputs, digest = source.values, source.stamp
    else:
        inputs, digest = (
            (decoded.images, decoded.digest) if decoded else (blank_images(len(labels), spec.image_size), "")
        )
    return SampleSet(
        inputs=inputs,
        inputs_digest=digest,
        ids=catalogue.ids,
        labels=labels,
        classes=classes,
        splits={split: np.flatnonzero((catalogue.split_of == split) & (labels >= 0)) for split in SPLITS},
        groups=catalogue.groups,
        subjects=catalogue.subjects,
        aliases=catalogue.aliases,
        features=source.names if isinstance(source, Features) else None,
        columns=catalogue.roles,
        headings=catalogue.columns,
        key_columns=catalogue.key_columns,
        is_id_chosen=spec.id_column is not None,
        spellings=spec.spellings,
        encoding=spec.encoding,
        class_spellings=catalogue.class_spellings,
        warnings=warnings,
        faults=catalogue.faults | faults,
    )


def with_listed_splits(data: SampleSet, spec: DataSpec) -> SampleSet:
    """A list takes the place of its split. What the list of training samples leaves over fills a missing split."""
    listed: dict[str, Rows] = {}
    for split, word in _WORDS.items():
        if names := getattr(spec, f"{word}_ids"):
            likeliest = data.splits[split] if len(data.splits[split]) else data.splits["train"]
            found = listed_samples(names, data, f"data.{word}_ids", likeliest, ListOptions(spec.encoding))
            found.require_one_reading()
            if found.unknown:
                raise InputError(f"data.{word}_ids: {found.complaint}")
            rows = found.all_rows()
            for other, others in listed.items():
                if both := data.ids[np.intersect1d(rows, others)].tolist():
                    raise InputError(f"data.{word}_ids: these are also in data.{_WORDS[other]}_ids: {some_of(both)}.")
            listed[split] = rows[data.labels[rows] >= 0]
    if not listed:
        return data
    taken = np.concatenate(list(listed.values()))
    splits = {split: listed.get(split, np.setdiff1d(rows, taken)) for split, rows in data.splits.items()}
    spare = np.setdiff1d(np.concatenate([data.splits[split] for split in listed]), taken)
    warnings: list[str] = []
    if len(spare):
        unlisted = counted(len(spare), data.noun)
        missing = [split for split in ("test", "val") if not len(splits[split]) and "train" in listed]
        if missing:
            splits[missing[0]] = spare
            warnings.append(Note(f"The {unlisted} that no list names serve as the {_WORDS[missing[0]]} split."))
        else:
            warnings.append(f"Left out {unlisted} that no list of ids names: {some_of(data.ids[spare].tolist(), 5)}.")
    return replace(data, splits=splits, warnings=[*data.warnings, *warnings])


def _with_cuts(data: SampleSet, spec: DataSpec, seed: int, needed: splitting.Mask) -> SampleSet:
    rng = np.random.default_rng(derive_seed(seed, "splits"))
    by_class = splitting.in_order(data, rng)
    splits, sizes, warnings = dict(data.splits), [len(rows) for rows in by_class], []
    for split, share in (("test", spec.test_share), ("val", spec.validation_share)):
        if len(splits[split]) or not share:
            continue
        if data.people is None:
            cut, whose = splitting.cut_samples(by_class, sizes, share, needed), ""
        else:
            cut = splitting.cut_people(data, np.sort(np.concatenate(by_class)), share * sum(sizes), needed, rng)
            whose = f", of {counted(len(set(data.people[cut].tolist()) - {''}), 'person', 'people')} kept whole"
        splits[split] = np.sort(cut)
        staying = np.ones(len(needed), bool)
        staying[cut] = False
        by_class = [rows[staying[rows]] for rows in by_class]
        outcome = f"so one was cut from training: {counted(len(cut), data.noun)}{whose}"
        lacking = f"The data has no {_WORDS[split]} split"
        warnings.append(Note(f"{lacking}, {outcome}.") if len(cut) else f"{lacking}, and too little to cut one.")

    groups, most = data.groups, spec.train_per_class
    if spec.pairing:
        aligned = _aligned(data, spec.pairing)
        groups = np.where(aligned, ALIGNED, CONFLICTING)
        kept = [splitting.biased(rows, aligned, spec.aligned_share, most, needed) for rows in by_class]
        train = np.concatenate(kept)
        warnings.append(
            Note(
                f"The pairing keeps {len(train):,} of {sum(map(len, by_class)):,} training {data.noun}s, and "
                f"{aligned[train].mean():.1%} of those are aligned."
            )
        )
    else:
        train = np.concatenate([splitting.at_most(rows, most, needed) for rows in by_class])
    splits["train"] = np.sort(train)
    made = tuple(split for split in SPLITS if len(splits[split]) and not len(data.splits[split]))
    return replace(data, splits=splits, cut=made, groups=groups, warnings=[*data.warnings, *warnings])


def _aligned(data: SampleSet, pairing: dict[str, str]) -> splitting.Mask:
    if data.groups is None:
        raise InputError("data.pairing: the data has no groups. Give it a group column, or set data.layout.")
    for label, name in enumerate(data.classes):
        present = np.unique(data.groups[data.of_classes("train", [label])]).tolist()
        if pairing.get(name) not in present:
            group = pairing.get(name, "")
            raise InputError(f"data.pairing: '{name}' has no samples in the group '{group}'. {suggest(group, present)}")
    aligned: splitting.Mask = data.groups == np.array([pairing[name] for name in data.classes])[data.labels]
    return aligned


def _with_shared_people_noted(data: SampleSet) -> SampleSet:
    if data.people is None:
        return data
    shared = np.intersect1d(data.people[data.splits["train"]], data.people[data.splits["test"]])
    if not (count := np.count_nonzero(shared != "")):
        return data
    warning = f"The given splits have {counted(int(count), 'person', 'people')} in both training and test."
    return replace(
        data, warnings=[*data.warnings, f"{warning} The attack passes over their test {data.noun}s if it can."]
    )


def _with_leaks_noted(data: SampleSet, decoded: Decoded) -> SampleSet:
    train, test = data.splits["train"], data.splits["test"]
    twin_of = dict(zip(decoded.fingerprints[train].tolist(), train.tolist(), strict=True))
    marks = zip(test.tolist(), decoded.fingerprints[test].tolist(), strict=True)
    twins = {str(data.ids[row]): str(data.ids[twin_of[mark]]) for row, mark in marks if mark in twin_of}
    if not twins:
        return data
    pairs = some_of([f"{name} = {twin}" for name, twin in twins.items()])
    warning = f"Found {counted(len(twins), 'image')} in both training and test, which flatters accuracy: {pairs}."
    faults = {name: f"the same image as {twin}" for name, twin in twins.items()}
    return replace(data, warnings=[*data.warnings, warning], faults=data.faults | faults)
