"""Runs and stages that many tests of screens start from, computed once for all of pytest's processes."""

import hashlib
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from filelock import FileLock

from tests.support import TOY_STREAM
from unlearn_core import run
from unlearn_core.store.home import Store

TWO_VARIANTS = {
    **TOY_STREAM,
    "continual.variants": ["er+at", "er+at+aflc+raer"],
    "continual.baselines": True,
    "continual.memory_sweep": 8,
}


@pytest.fixture(scope="session")
def common_store(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    return Store((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "screens-home")


def share_stages(common_store, home):
    """The stage cache is made for several processes, and changes no result."""
    own = Store(home).cache.folder
    own.rmdir()
    with suppress(OSError):  # Windows may allow no link, and then the store computes its own
        own.symlink_to(common_store.cache.folder, target_is_directory=True)


@pytest.fixture
def built(common_store, store):
    """As `run`, but what an earlier test has asked for is only copied into this one's store."""

    def copied(preset, overrides):
        name = hashlib.sha256(repr((preset, sorted(overrides.items()))).encode()).hexdigest()[:16]
        with FileLock(common_store.home / f"{name}.lock"), pytest.MonkeyPatch.context() as patch:
            if common_store.note(name) is None:
                patch.setenv("UNLEARN_LAB_HOME", str(common_store.home))
                common_store.set_note(name, run(preset, overrides).id)
        run_id = common_store.note(name)
        with closing(sqlite3.connect(store.home / "lab.sqlite", timeout=60)) as database, database:
            for row in common_store.runs.family(run_id):
                shutil.copytree(common_store.runs.files(row["id"]).path, store.runs.files(row["id"]).path)
                database.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", tuple(row))
        return store.runs.get(run_id)

    return copied
