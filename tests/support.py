"""What several test files share."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
from hypothesis import strategies as st
from PIL import Image

from unlearn_core.runs.registry import validate
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import self_contained_methods
from unlearn_core.store.home import Store
from unlearn_core.store.trials import read_trials
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.worker import client

# The preset at a size that runs in about a second.
TOY = {
    "data.classes": ["Trouser", "Sneaker", "Bag"],
    "data.train_per_class": 100,
    "data.image_size": 12,
    "data.aligned_share": 0.9,
    "recipe.batch_size": 32,
    "recipe.epochs": 4,
    "reference.seeds": 2,
}
# With a full audit, and trained far enough for its retrained models to agree.
FULL = {**TOY, "audit.level": "full", "audit.references": 6, "recipe.learning_rate": 3e-3, "recipe.epochs": 8}
# The presets with a backdoor, at a size at which it is still learnt.
TOY_BACKDOOR = {
    "data.classes": ["Trouser", "Coat", "Sneaker", "Bag"],
    "data.train_per_class": 400,
    "data.image_size": 14,
    "recipe.epochs": 8,
    "recipe.batch_size": 64,
}
# The presets on a linear head, each in about a second.
SMALL_HEAD = {"data.classes": ["Coat", "Shirt", "Bag"], "data.train_per_class": 60, "data.image_size": 12}
TOY_HEADS = {
    "source-free-fashion": {**SMALL_HEAD, "head.dimension": 24, "source_free.splits": 2, "source_free.sweeps": False},
    "certified-scaling": {"scaling.sizes": [40, 160], "scaling.repeats": 2, "scaling.calibration": 20},
    "certified-stream": {**SMALL_HEAD, "head.dimension": 24, "stream.requests": 8},
}
# The preset continual-fashion, with one variant and nothing beside it, in a moment.
TOY_STREAM = {
    "data.classes": ["Trouser", "Coat", "Sneaker", "Bag"],
    "data.train_per_class": 96,
    "data.image_size": 10,
    "model.mean": 0.3,
    "model.std": 0.35,
    "recipe.batch_size": 16,
    "continual.tasks": 2,
    "continual.memory": 40,
    "continual.variants": ["er+at+aflc+raer"],
    "continual.seeds": 1,
    "continual.baselines": False,
    "continual.memory_sweep": [],
    "continual.attack_steps": 3,
    "continual.threshold": 2,
    "attack.steps": 3,
    "attack.queries": 10,
    "attack.samples": 40,
}
# The preset tune-fashion, with trials of a tenth of a second.
TOY_STUDY = {
    **TOY,
    "method.name": "neggrad-plus",
    "method.learning_rate": 1e-3,
    "method.steps": 20,
    "tune.space": ["learning_rate", "retain_weight"],
    "tune.require": "forget_accuracy <= 0.1",
    "tune.confirm": 1,
}
_TRICKY = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xff\xff\x7f", b"-", b"e999", b"../"]
METHODS = self_contained_methods()
ENDLESS = {**TOY, "recipe.epochs": 10_000}


def toy_spec(overrides=None):
    return load_spec("cupid-fashion", {**TOY, **(overrides or {})})


def figures_of_trials(study):
    """Flat, and without the times."""
    return {
        (trial.number, key): value
        for trial in read_trials(Store().runs.files(study.id)).trials
        for key, value in {"state": trial.state, **trial.settings, **trial.metrics}.items()
        if key != "seconds"
    }


def set_flags(overrides):
    return [f"--set={key}={value!r}" for key, value in overrides.items()]


def lab_command(*arguments):
    return [sys.executable, "-m", "unlearn_core.cli.main", *map(str, arguments)]


def lab(*arguments):
    return subprocess.run(lab_command(*arguments), capture_output=True, encoding="utf-8", check=False)


def image_bytes(colour, size=(10, 10), image_format="PNG", mode="RGB", **options):
    content = io.BytesIO()
    Image.new(mode, size, colour).save(content, image_format, **options)
    return content.getvalue()


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def tarred(path, members, kind="gz"):
    with tarfile.open(path, "w" if kind == "tar" else f"w:{kind}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def damaged(content):
    """A strategy: `content` with some bytes changed, dropped or added, and perhaps cut short."""
    edit = st.tuples(st.integers(0, len(content)), st.integers(0, 3), st.binary(max_size=4) | st.sampled_from(_TRICKY))

    def apply(edits, end):
        changed = bytearray(content)
        for place, length, new in edits:
            changed[place : place + length] = new[:length].ljust(length, b"\0") if place % 2 else new
        return bytes(changed[:end])

    return st.builds(apply, st.lists(edit, max_size=4), st.none() | st.integers(0, len(content)))


def people_photos(people=12, each=4):
    """Files and their table: each person has pictures of both moods."""
    images = coloured_classes(["calm", "cross"], people * each // 2)
    rows = [f"{name},{name.split('/')[0]},Person {number % people:02}" for number, name in enumerate(images)]
    return {**images, "photos.csv": "\n".join(["path,label,subject", *rows]).encode()}


def coloured_classes(names, count=12):
    """Files for up to three classes that a network can tell apart by colour."""
    rng = np.random.default_rng(0)
    return {
        f"{name}/{number}.png": image_bytes(
            tuple((rng.integers(60, size=3) + 180 * np.eye(3, dtype=int)[label]).tolist())
        )
        for label, name in enumerate(names)
        for number in range(count)
    }


def eventually(condition, seconds=120):
    """Waits for another process. The limit only ends a hang; it is no test of speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def stop_workers(home):
    """Ends the supervisor that this store records, and its worker."""
    if not (home / "worker.log").exists():
        return
    store = Store(home)
    store.set_note("wanted environment", "none")
    with suppress(psutil.NoSuchProcess, psutil.ZombieProcess, TypeError):
        supervisor = psutil.Process(store.note("supervisor")["pid"])
        if str(store.home) in supervisor.cmdline():
            for process in (supervisor, *supervisor.children(recursive=True)):
                process.kill()


def old_store(folder):
    """A copy of the first release's store in `folder / "store"`, which has a run of every kind. Gives what it holds."""
    with zipfile.ZipFile(Path(__file__).parent / "store" / "format-1.zip") as archive:
        archive.extractall(folder)
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def change_row(home, run_id, column, value):
    with closing(sqlite3.connect(home / "lab.sqlite")) as connection, connection:
        connection.execute(f"UPDATE runs SET {column} = CAST(? AS TEXT) WHERE id = ?", (value, run_id))


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def validated(spec, store, *, with_model=False):
    return validate(spec, StoreWorkspace(store), with_model=with_model)


def submit(store, spec):
    return client.submit(store, validated(spec, store))
