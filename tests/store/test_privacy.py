"""Who can read the store, and what a deleted run leaves in it."""

import json
import os
import stat
from pathlib import Path

import pytest

from tests.customers import customers, saved
from tests.support import contents_of
from unlearn_core import run
from unlearn_core.cli.main import main
from unlearn_core.store import home as homes
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store

posix = pytest.mark.skipif(os.name == "nt", reason="Windows keeps a user's own folders private")


def is_private(path):
    return not stat.S_IMODE(path.stat().st_mode) & 0o077


@posix
def test_new_stores_and_the_default_one_are_private(tmp_path, monkeypatch):
    monkeypatch.setattr(homes, "user_data_path", lambda *_, **__: tmp_path / "default")
    (tmp_path / "empty").mkdir(0o755)
    for name in ("new", "empty", "default", "shared"):
        assert is_private(Store(tmp_path / name).home)
    for name in ("default", "shared"):
        (tmp_path / name).chmod(0o755)
    assert [is_private(Store(tmp_path / name).home) for name in ("default", "shared")] == [True, False]


@posix
def test_in_a_folder_with_other_things_only_the_stores_own_parts_are_private(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    store = Store(tmp_path)
    assert not is_private(tmp_path)
    assert all(map(is_private, (tmp_path / "lab.sqlite", store.runs.folders.root, store.cache.folder, store.uploads)))


def test_deleting_runs_leaves_no_id_in_the_cache_and_the_last_one_takes_the_models(store, tmp_path):
    path = saved(customers(id=[f"secret-{row}" for row in range(60)]), tmp_path / "t.csv")
    spec = {
        "data": {"source": str(path)},
        "method": {"name": "none"},
        "recipe": {"epochs": 1},
        "reference": {"seeds": 1},
    }
    first, second = (run(spec, {"forget.ids": [f"secret-{row}"]}) for row in (3, 4))
    released = next(entry for entry in store.cache.entries() if entry.name.startswith("training"))
    (released / "trained-on.json").write_text(json.dumps(["secret-3"]), encoding="utf-8")
    shared = set(store.cache.entries()) - {released}
    assert main(["delete", first.id, "--yes"]) == 0
    assert set(store.cache.entries()) == shared != set()
    assert not any(b"secret-" in content for content in contents_of(store.cache.folder).values())
    assert main(["delete", second.id, "--yes"]) == 0
    assert store.cache.entries() == []
    assert not any(b"secret-" in content for content in contents_of(store.home).values())


def test_a_file_that_a_reader_holds_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    """As on Windows."""
    replace, refusals = Path.replace, [PermissionError(13, "in use")] * 3

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    Folder(tmp_path).write_table("t", customers())
    assert (len(Folder(tmp_path).read_table("t")), refusals) == (60, [])
