"""What to forget, as rows of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from unlearn_core.data.corrections import corrected_labels
from unlearn_core.data.dataset import Rows, SampleSet
from unlearn_core.data.listed import Listed, listed_in
from unlearn_core.data.sources import require_known, respelt_classes
from unlearn_core.errors import InputError, suggest
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.sections import ForgetSpec, Reason
from unlearn_core.wording import counted, some_of


@dataclass(frozen=True, eq=False)
class Forgotten:
    """Everything that a chain of requests has taken so far."""

    rows: Rows = field(default_factory=lambda: np.empty(0, np.int64))
    classes: list[int] = field(default_factory=list)
    # Those of `rows` that a repair has corrected, with their new labels. Methods learn them until they are erased.
    relabelled: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Request:
    classes: list[int]  # empty for a request by samples
    forget: Rows  # of the training split
    retain: Rows
    forget_test: Rows  # where forget accuracy is measured
    retain_test: Rows
    retain_validation: Rows
    unseen_test: Rows  # what the attack compares with
    unseen_validation: Rows  # what a request by samples aims to be like
    so_far: Forgotten  # with this request
    earlier_test: Rows  # where the earlier requests' forget accuracy is measured
    warnings: list[str]
    reason: Reason = "erasure"  # for a shortcut, both `forget` and `retain` are all the training data


def resolve_request(spec: ForgetSpec, data: SampleSet, seed: int, earlier: Forgotten | None = None) -> Request:
    respelt = {key: respelt_classes(getattr(spec, key), data.class_spellings) for key in ("classes", "within")}
    spec = spec.model_copy(update=respelt)
    earlier = earlier or Forgotten()
    if spec.reason == "shortcut":
        return shortcut_request(data, earlier)
    _check_form(spec, data)
    classes = sorted(data.classes.index(name) for name in spec.classes)
    forget = left = np.setdiff1d(data.splits["train"], earlier.rows)
    warnings: list[str] = []
    if spec.ids or spec.subjects:
        listed = listed_in(spec, data)
        listed.require_one_reading()
        forget, warnings = _listed_rows(spec, listed, data, np.union1d(left, np.array([*earlier.relabelled], np.int64)))
        if listed.are_classes:
            classes = np.unique(data.labels[forget]).tolist()
    if labels := classes or [data.classes.index(name) for name in spec.within]:
        forget = left[np.isin(data.labels[left], labels)]
    if spec.groups and data.groups is not None:
        forget = forget[np.isin(data.groups[forget], spec.groups)]
    if spec.fraction:
        rng = np.random.default_rng(derive_seed(seed, f"forget/{len(earlier.rows)}"))
        forget = np.sort(rng.permutation(forget)[: max(1, round(spec.fraction * len(forget)))])
    retain = np.setdiff1d(left, forget)
    if not len(forget):
        apart = ", apart from forgotten ones" if len(earlier.rows) else ""
        raise InputError(f"forget: no training {data.noun} matches{apart}.")
    if len(retain) < 2 and (len(retain) or not classes or len({*earlier.classes, *classes}) == len(data.classes)):
        raise InputError("forget: this would leave no training data to keep. Forget less.")
    if spec.reason == "bad-data" and classes:
        raise InputError("forget.reason: 'bad-data' is for some samples of a class. To remove a class, use 'erasure'.")
    if np.isin(forget, [*earlier.relabelled]).any():
        warnings.append("Some of these were relabelled, but are measured by their old labels. Use auto or retrain.")
    request = replace(request_for(data, classes, forget, retain, earlier, warnings), reason=spec.reason)
    return with_corrections(request, corrected_labels(spec, data, forget))


def with_corrections(request: Request, corrected: Mapping[int, int]) -> Request:
    return replace(request, so_far=replace(request.so_far, relabelled={**request.so_far.relabelled, **corrected}))


def shortcut_request(data: SampleSet, earlier: Forgotten) -> Request:
    request = empty_request(data, earlier)
    return replace(request, forget=request.retain, forget_test=request.retain, reason="shortcut")


def request_for(
    data: SampleSet, classes: list[int], forget: Rows, retain: Rows, earlier: Forgotten, warnings: list[str]
) -> Request:
    """Finds the held-out rows that go with these training rows."""
    gone = sorted({*earlier.classes, *classes})
    earlier_samples = earlier.rows[~np.isin(data.labels[earlier.rows], earlier.classes)]
    train, taken = data.splits["train"], set(forget.tolist())
    relabelled = {row: label for row, label in earlier.relabelled.items() if row not in taken and label not in gone}
    return Request(
        classes=classes,
        forget=forget,
        retain=retain,
        forget_test=data.of_classes("test", classes) if classes else forget,
        retain_test=_apart_from(data, data.of_classes("test", gone, invert=True), train, but=retain),
        retain_validation=_apart_from(data, data.of_classes("val", gone, invert=True), train, but=retain),
        unseen_test=_unseen(data, "test", forget),
        unseen_validation=_unseen(data, "val", forget),
        so_far=Forgotten(np.union1d(earlier.rows, forget), gone, relabelled),
        earlier_test=np.concatenate([data.of_classes("test", earlier.classes), earlier_samples]),
        warnings=warnings,
    )


def on_validation(request: Request, data: SampleSet) -> Request:
    """Put validation rows in the place of the request's test rows, as a study's trials need."""
    return replace(
        request,
        forget_test=data.of_classes("val", request.classes) if request.classes else request.forget,
        retain_test=request.retain_validation,
        unseen_test=request.unseen_validation,
        earlier_test=request.earlier_test[:0],
    )


def _check_form(spec: ForgetSpec, data: SampleSet) -> None:
    forms = [f"forget.{key}" for key in ForgetSpec.forms if getattr(spec, key)]
    if not forms:
        raise InputError(
            f"forget.classes: name at least one class to forget, such as ['{data.classes[0]}']. "
            "Or set forget.fraction, forget.groups, forget.ids or forget.subjects."
        )
    if len(forms) > 1:
        raise InputError(f"{' and '.join(forms)}: give one of them. forget.within narrows a request to some classes.")
    if spec.within and not (spec.fraction or spec.groups):
        raise InputError(f"forget.within: narrows forget.fraction or forget.groups, and not {forms[0]}.")
    require_known("forget.classes", spec.classes, data.classes)
    require_known("forget.within", spec.within, data.classes)
    if len(spec.classes) == len(data.classes):
        raise InputError("forget.classes: names every class, so nothing would be left to keep. Leave at least one.")
    groups = [] if data.groups is None else np.unique(data.groups).tolist()
    for name in spec.groups:
        if name not in groups:
            remedy = suggest(name, groups) if groups else "It has no groups at all; a table can give it some."
            raise InputError(f"forget.groups: the data has no group '{name}'. {remedy}")


def _listed_rows(spec: ForgetSpec, listed: Listed, data: SampleSet, left: Rows) -> tuple[Rows, list[str]]:
    """Those that can be forgotten, and a warning for every name that leads to none."""
    key, nouns = (
        ("forget.ids", ("listed sample",)) if spec.ids else ("forget.subjects", ("listed person", "listed people"))
    )
    warnings = []
    if listed.unknown:
        if not spec.skip_unknown or not listed.rows:
            remedy = " To go on without them, set forget.skip_unknown = true." if listed.rows else ""
            raise InputError(f"{key}: {listed.complaint}{remedy}")
        warnings.append(f"Went on although {listed.complaint}")
    state = np.full(len(data.ids), "never trained on ")
    state[data.splits["train"]] = "already forgotten"
    state[left] = ""
    for reason in ("never trained on ", "already forgotten"):
        names = [name for name, rows in listed.rows.items() if "" not in state[rows] and reason in state[rows]]
        if names:
            warnings.append(
                f"Nothing to forget of {counted(len(names), *nouns)}, {reason.strip()}: {some_of(names, 20)}."
            )
    rows = np.intersect1d(listed.all_rows(), left)
    if not len(rows):
        raise InputError(f"{key}: {' '.join(warnings)}")
    return rows, warnings


def _apart_from(data: SampleSet, rows: Rows, owned: Rows, but: Rows | None = None) -> Rows:
    """`rows` without those of the people who have one of `owned`, and none of `but`."""
    if data.people is None:
        return rows
    people = np.setdiff1d(data.people[owned], ["", *([] if but is None else np.unique(data.people[but]))])
    return rows[~np.isin(data.people[rows], people)]


def _unseen(data: SampleSet, split: str, forget: Rows) -> Rows:
    """Of people who were never trained on. Failing those, of people who are not being forgotten; failing those, all."""
    rows = data.splits[split]
    choices = (_apart_from(data, rows, owned) for owned in (data.splits["train"], forget))
    return next(filter(len, choices), rows)


def empty_request(data: SampleSet, earlier: Forgotten | None = None) -> Request:
    """A request that forgets nothing more, for a run that only trains or looks."""
    earlier, train = earlier or Forgotten(), data.splits["train"]
    return request_for(data, [], train[:0], np.setdiff1d(train, earlier.rows), earlier, [])
