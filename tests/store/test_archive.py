"""Exporting and importing, also of files that were made to do harm."""

import hashlib
import io
import json
import shutil
import stat
import zipfile

import pandas as pd
import pytest
from hypothesis import given

from tests.support import change_row, contents_of, cut_short, damaged, old_store, toy_spec
from unlearn_core import InputError
from unlearn_core.data import limits
from unlearn_core.store.archive.reading import import_run
from unlearn_core.store.home import Store
from unlearn_core.store.runs import Launch


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A comparison, with two runs inside it."""
    old_store(folder := tmp_path_factory.mktemp("old"))
    return (folder / "exported.zip").read_bytes()


def repacked(content, change, compression=zipfile.ZIP_STORED):
    """`change` edits the index and the members in place."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index, out = json.loads(members.pop("runs.json")), io.BytesIO()
    change(index, members)
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, data in {"runs.json": json.dumps(index), **members}.items():
            archive.writestr(name, data)
    return out.getvalue()


def imported(store, content):
    return import_run(store, io.BytesIO(content), "run.zip")


def with_file(name, content=b"{}"):
    def change(index, members):
        digest = hashlib.sha256(content).hexdigest()
        index["runs"][-1]["files"][name] = {"size": len(content), "sha256": digest}
        members[f"files/{digest}"] = content

    return change


def with_fields(part=None, **fields):
    return lambda index, members: (index["runs"][-1][part] if part else index["runs"][-1]).update(fields)


def assert_empty(store):
    assert store.runs.ids() == store.runs.folders.ids() == []


def test_every_kind_of_run_arrives_whole_and_only_once(runs, home, tmp_path, monkeypatch, answer):
    ours, names = Store(), [name for name in runs if name != "exported"]
    for name in names:
        assert "weights that were trained" in " ".join(
            answer("export", runs[name], "--out", tmp_path / f"{name}.zip")[1].split()
        )
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(tmp_path / "theirs"))
    added = [answer("import", tmp_path / f"{name}.zip", "--json")[0]["added"] for name in names * 2]
    theirs = Store()
    assert sum(added[: len(names)]) == len(ours.runs.ids()) and not any(added[len(names) :])
    for run_id in ours.runs.ids():
        assert theirs.runs.get(run_id) == ours.runs.get(run_id)
        assert contents_of(theirs.runs.files(run_id).path) == contents_of(ours.runs.files(run_id).path)
    answer("export", runs["compare"], "--out", tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (tmp_path / "compare.zip").read_bytes()
    assert theirs.runs.work() == [] and not (theirs.home / "worker.log").exists()
    for flags in ([], ["--detach"]):
        assert "only shown" in answer("resume", runs["tune"], "--trials", 4, *flags, status=2)[1]
    assert theirs.runs.get(runs["tune"]) == ours.runs.get(runs["tune"])


def test_a_run_from_inside_another_stands_alone_until_the_rest_comes(runs, tmp_path, monkeypatch, answer):
    child = Store().runs.children(runs["compare"])[0].id
    for name, run_id in (("child", child), ("all", runs["compare"])):
        answer("export", run_id, "--out", tmp_path / f"{name}.zip")
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(tmp_path / "theirs"))
    answer("import", tmp_path / "child.zip")
    assert Store().runs.get(child).parent is None
    assert answer("import", tmp_path / "all.zip", "--json")[0]["added"] == 2
    answer("import", tmp_path / "child.zip")
    assert Store().runs.get(child).parent == runs["compare"]
    answer("export", runs["compare"], "--out", tmp_path / "again.zip")
    assert imported(Store(tmp_path / "third"), (tmp_path / "again.zip").read_bytes()).added == 3


def test_what_cannot_be_exported_leaves_no_file(runs, tmp_path, answer):
    store, out = Store(), tmp_path / "out.zip"
    queued = store.runs.enqueue({"kind": "unlearn"}, "Waiting")
    assert "has not ended" in answer("export", queued, "--out", out, status=2)[1]
    child = store.runs.children(runs["compare"])[0].id
    cut_short(store.runs.files(child).arrays_path("unlearned"))
    assert f"Run {child} is damaged" in answer("export", runs["compare"], "--out", out, status=1)[1]
    assert ".zip" in answer("export", runs["unlearn"], "--out", tmp_path / "out.txt", status=2)[1]
    assert "cannot be read" in answer("import", out, status=2)[1]
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(("out", "."))]


def test_a_cancelled_run_travels_without_its_launch(store, tmp_path, answer):
    run_id = store.runs.enqueue(toy_spec().to_dict(), "=1+1 <img src=x>", Launch({"PYTHONPATH": "x"}, ["mine.py"]))
    store.runs.cancel(run_id)
    answer("export", run_id, "--out", tmp_path / "run.zip")
    content = (tmp_path / "run.zip").read_bytes()
    assert b"mine.py" not in content
    imported(theirs := Store(tmp_path / "theirs"), content)
    assert (theirs.runs.get(run_id).name, theirs.runs.launch_of(run_id)) == ("=1+1 <img src=x>", Launch({}, []))


HOSTILE = {
    "a path that climbs": with_file("../../escaped.json"),
    "a path from the root": with_file("/escaped.json"),
    "a path for Windows": with_file("..\\escaped.json"),
    "a device of Windows": with_file("nul.json"),
    "a launch": with_file("launch.json", b'[{}, ["evil.py"]]'),
    "a launch in capitals": with_file("LAUNCH.json"),
    "code": with_file("evil.py"),
    "a pickle as weights": with_file("original.safetensors", b"cos\nsystem\n(S'true'\ntR."),
    "no table": with_file("scores.parquet"),
    "no trials": with_file("trials.json", b'{"trials": 1}'),
    "an id that climbs": with_fields(id="../r0000000"),
    "queued": with_fields(status="queued"),
    "running": with_fields(status="running"),
    "plug-ins": with_fields(plugins=["evil.py"]),
    "a parent outside": with_fields(parent="r0000000"),
    "a second root": with_fields(parent=None),
    "a run twice": lambda index, members: index["runs"].append(index["runs"][-1]),
    "findings that rename it": with_fields("findings", status="queued"),
    "markup as a seed": with_fields("spec", seed="![a](b)"),
    "markup as a verdict": with_fields("findings", summary={"verdict": "![a](b)"}),
    "an earlier run that climbs": with_fields("spec", model={"run": "../cache"}),
    "another kind": with_fields(kind="tune"),
    "half a character": with_fields(error="\ud800"),
    "a missing file": lambda index, members: members.popitem(),
    "a changed file": lambda index, members: members.update({name: data[::-1] for name, data in members.items()}),
    "no run": lambda index, members: index["runs"].clear(),
}


@pytest.mark.parametrize("change", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_file_is_refused_whole(exported, store, tmp_path, change):
    with pytest.raises(InputError, match="Nothing was imported"):
        imported(store, repacked(exported, change))
    assert_empty(store)
    assert not list(tmp_path.rglob("escaped*"))


def test_members_that_no_run_lists_are_never_written(exported, store, tmp_path):
    link = zipfile.ZipInfo("files/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    extra = {"../escaped": b"x", str(tmp_path / "escaped"): b"x", link: str(tmp_path).encode()}
    assert imported(store, repacked(exported, lambda index, members: members.update(extra))).added == 3
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink() or path.name in ("escaped", "link")]


def test_bombs_are_refused(exported, store, monkeypatch):
    with pytest.raises(InputError, match="more than its own size"):
        imported(store, repacked(exported, with_file("zeros.json", b" " * 2**22), zipfile.ZIP_DEFLATED))
    monkeypatch.setattr(limits, "CELLS", 100_000)
    table = pd.DataFrame({"id": [0] * 100_001}).to_parquet()
    with pytest.raises(InputError, match=r"scores\.parquet is too large"):
        imported(store, repacked(exported, with_file("scores.parquet", table)))
    assert_empty(store)


def test_a_newer_format_is_named(exported, store):
    with pytest.raises(InputError, match=r"format 2.*Update"):
        imported(store, repacked(exported, lambda index, members: index.update(format=2, runs="other")))
    assert_empty(store)


def test_an_imported_spec_starts_no_download_and_names_no_share(exported, store):
    data = {"source": "\\\\stranger\\share\\images", "download": True}
    run_id = imported(store, repacked(exported, with_fields("spec", data=data))).id
    assert store.runs.children(run_id)[-1].spec["data"] == {"source": "stranger\\share\\images", "download": False}


def test_another_run_of_the_same_id_is_left_alone(exported, store):
    run_id = imported(store, exported).id
    first, second = store.runs.children(run_id)
    store.runs.rename(run_id, "Mine now")
    assert imported(store, exported).added == 0
    store.runs.delete(first.id)
    change_row(store.home, second.id, "findings", "{}")
    with pytest.raises(InputError, match=f"a run {second.id} that is not the one"):
        imported(store, exported)
    assert (store.runs.get(run_id).name, len(store.runs.folders.ids())) == ("Mine now", 2)


def test_a_damaged_file_imports_whole_or_not_at_all(exported, tmp_path):
    whole = Store(tmp_path / "whole")
    imported(whole, exported)

    @given(damaged(exported))
    def attempt(content):
        shutil.rmtree(tmp_path / "home", ignore_errors=True)
        store = Store()
        try:
            imported(store, content)
        except InputError:
            assert_empty(store)
        else:
            assert store.runs.newest() == whole.runs.newest()

    attempt()
