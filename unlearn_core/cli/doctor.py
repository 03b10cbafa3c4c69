"""`unlearn-lab doctor`: the device, the versions and the store, and each problem with its remedy."""

import platform
import sqlite3
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from importlib import metadata
from typing import TYPE_CHECKING, Any, NamedTuple

from unlearn_core.cli.output import print_either
from unlearn_core.cli.text import aligned
from unlearn_core.errors import LabError, RunError
from unlearn_core.ledger.folder import LedgerFolder, ledger_names
from unlearn_core.monitor import TerminalMonitor
from unlearn_core.store.database import FORMAT
from unlearn_core.store.disk import bytes_text
from unlearn_core.store.home import Store, default_home
from unlearn_core.store.housekeeping import PARTS, damaged_runs, unlisted_folders, usage
from unlearn_core.wording import counted, some_of
from unlearn_core.worker.client import is_serving

if TYPE_CHECKING:
    import torch

_REINSTALL = "Run `python3 run.py`, which refreshes the environment, or install Unlearn Lab again."
_SHOWN_VERSIONS = ("unlearn-lab", "python", "torch", "torchvision", "streamlit", "transformers", "numpy", "sqlite")
# Less than a run of the demonstration takes with its cached stages, and some to spare.
_LITTLE_ROOM = 100 * 2**20


class Diagnosis(NamedTuple):
    about: str
    text: str  # the cause and the remedy
    is_problem: bool = True  # or else a warning, with which everything still works


def doctor(args: Namespace) -> None:
    found: dict[str, Any] = {"device": None, "versions": {}, "store": {"home": str(default_home()), "format": None}}
    findings = [*_versions(found["versions"]), *_device(found)]
    try:
        findings.extend(_store(found["store"], can_compute=found["device"] is not None))
    except LabError as error:
        findings.append(Diagnosis("store", str(error)))
    problems, warnings = (
        [{"about": it.about, "text": it.text} for it in findings if it.is_problem == wanted] for wanted in (True, False)
    )
    values = {"ok": not problems, **found, "problems": problems, "warnings": warnings}
    print_either(args.json, values, _lines(found, findings))
    if problems:
        raise RunError(f"Found {counted(len(problems), 'problem')}.")


def _versions(found: dict[str, str | None]) -> Iterator[Diagnosis]:
    from packaging.requirements import Requirement

    found |= {"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
    found["unlearn-lab"] = _installed("unlearn-lab")
    for needed in map(Requirement, metadata.requires("unlearn-lab") or [] if found["unlearn-lab"] else []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        found[needed.name] = version = _installed(needed.name)
        if version is None or not needed.specifier.contains(version, prereleases=True):
            has = f"is {version}" if version else "is not installed"
            yield Diagnosis("versions", f"{needed.name} {has}, and {needed} is needed. {_REINSTALL}")


def _installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _device(found: dict[str, Any]) -> Iterator[Diagnosis]:
    try:
        from unlearn_core.models.devices import device_name, free_bytes, resolve_device, unusable_card_warning

        device = resolve_device("auto")
        _toy_cupid(device)  # a driver or a kernel that does not suit shows only when something is computed
        found["device"] = {"type": device.type, "name": device_name(device), "free_bytes": free_bytes(device)}
    except Exception as error:  # a broken install fails in many ways
        yield Diagnosis("device", f"PyTorch cannot compute here: {' '.join(str(error).split())} {_REINSTALL}")
        return
    if warning := unusable_card_warning():
        yield Diagnosis("device", warning, is_problem=False)


def _toy_cupid(device: "torch.device") -> None:
    """Sharpness, curvature and optimiser steps, through the demonstration's network."""
    import torch

    from unlearn_core.api.unlearning import unlearn
    from unlearn_core.models.architectures import build_model

    model = build_model("small-cnn", 3, (3, 12, 12), seed=0, device=device)
    images = torch.randn(16, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    forget = (images, torch.zeros(16, dtype=torch.long))
    losses = unlearn(model, forget, method="cupid", settings={"stop": "budget", "steps": 3}).traces["forget_loss"]
    if (losses[-1] or 0) <= (losses[0] or 0):
        raise RunError("three steps of CUPID did not raise a toy network's loss.")


def _store(found: dict[str, Any], *, can_compute: bool) -> Iterator[Diagnosis]:
    store = Store()
    used, names = usage(store), ledger_names(store.ledgers)
    found |= {"format": FORMAT, "runs": len(store.runs.ids()), "ledgers": len(names)}
    found |= {"bytes": used.parts, "free_bytes": used.free}
    try:
        store.require_writable()
    except RunError as error:
        yield Diagnosis("store", str(error))
    if used.free < _LITTLE_ROOM:
        yield Diagnosis(
            "store",
            f"The store's disk has {bytes_text(used.free)} free. `unlearn-lab clear` would free "
            f"{bytes_text(used.clearable)}. Delete runs for more, or set UNLEARN_LAB_HOME to a larger disk.",
        )
    store.check_database()
    with TerminalMonitor() as display:
        yield from (Diagnosis(it.run_id, str(it)) for it in damaged_runs(store, contents=True, monitor=display))
    if unlisted := unlisted_folders(store):
        text = (
            f"The database does not list the runs whose files are in {store.runs.folders.root}: {some_of(unlisted)}. "
            "Put back the lab.sqlite that goes with them, or remove those folders."
        )
        yield Diagnosis("store", text, is_problem=False)
    if (waiting := store.runs.work()) and not is_serving(store):
        text = f"Runs are queued, and nothing serves them. Open the app, or run `unlearn-lab watch {waiting[0].id}`."
        yield Diagnosis("queue", text, is_problem=False)
    for name in names:
        yield from _ledger(LedgerFolder(store.ledgers, name), can_compute=can_compute)


def _ledger(folder: LedgerFolder, *, can_compute: bool) -> Iterator[Diagnosis]:
    try:
        folder.sound_book()
        if can_compute:
            from unlearn_core.ledger.checking import verify
            from unlearn_core.models.devices import CPU

            if not (found := verify(folder, CPU)).ok:
                raise RunError(
                    f"The ledger '{folder.name}' does not verify. {found.sentence()} Restore it, or make it anew."
                )
    except LabError as error:
        yield Diagnosis(f"ledger {folder.name}", str(error))


def _lines(found: dict[str, Any], findings: list[Diagnosis]) -> Iterator[str]:
    device, store, versions = found["device"], found["store"], found["versions"]
    yield (
        f"Device: {device['name']}, with {bytes_text(device['free_bytes'])} of memory free"
        if device
        else "Device: none"
    )
    shown = ", ".join(f"{name} {versions[name]}" for name in _SHOWN_VERSIONS if versions.get(name))
    yield from textwrap.wrap(f"Versions: {shown}", 110, subsequent_indent="  ")
    yield f"Store: {store['home']}"
    if store["format"]:
        yield f"  Format {store['format']}, {counted(store['runs'], 'run')}, {counted(store['ledgers'], 'ledger')}"
        rows = [[PARTS[part], bytes_text(size)] for part, size in store["bytes"].items() if size]
        yield from (f"  {line}" for line in aligned([*rows, ["Free on its disk", bytes_text(store["free_bytes"])]]))
    yield ""
    yield from (f"{'Problem' if it.is_problem else 'Warning'}: {it.text}" for it in findings)
    if not any(it.is_problem for it in findings):
        yield "No problem was found."
