"""Files that were cut short, changed or lost: the store's own, and the user's."""

import os
import shutil

import pytest

from tests.support import (
    TOY,
    TOY_HEADS,
    TOY_STREAM,
    change_row,
    coloured_classes,
    contents_of,
    cut_short,
    image_bytes,
    tarred,
    toy_spec,
    write_files,
)
from tests.texts import toy_on_text
from unlearn_core import InputError, RunError, run
from unlearn_core.store import cache
from unlearn_core.store.home import Store

TINY = {"data.train_per_class": 16, "data.image_size": 8, "recipe.epochs": 1}
QUICK = {"recipe": {"epochs": 2}, "method": {"steps": 2}, "reference": {"seeds": 1}, "forget": {"classes": ["red"]}}


def on_photos(source):
    return run({**QUICK, "data": {"source": str(source), "image_size": 8}})


def test_every_file_of_every_cached_stage_is_computed_again_when_cut_short(store, tmp_path):
    source = tarred(tmp_path / "photos.tar.gz", coloured_classes(["red", "green", "blue"]))
    audited = {"method": {"name": "retrain"}, "audit.level": "full", "audit.references": 3}
    on_features = {**TOY_HEADS["source-free-fashion"], **TINY, "head.features": "trained", "head.dimension": 8}
    on_text = {**toy_on_text(tmp_path), "recipe.epochs": 1, "method.steps": 1, "reference.seeds": 0}

    def results():
        found = [
            on_photos(source),
            run("cupid-fashion", {**TOY, **TINY, **audited, "model.architecture": "linear"}),
            run("source-free-fashion", on_features),
            run("continual-fashion", {**TOY_STREAM, **TINY}),
            run("saul-biographies", on_text),
        ]
        return [(each.metrics, each.references) for each in found]

    def cached():
        return {name: it for name, it in contents_of(store.cache.folder).items() if name.endswith(("npy", "content"))}

    expected, decoded = results(), cached()
    by_kind = {entry.name.rpartition("-")[0]: entry for entry in store.cache.entries()}
    assert set(by_kind) == {
        *("tar", "images", "training", "retraining", "logits", "sharpness", "curvature", "audit", "features"),
        *("stream", "fine-tuning", "answers", "relearning"),
    }
    for entry in by_kind.values():  # the cache's own check, which no reader of a stage has to repeat
        for path in (path for path in entry.iterdir() if path.stat().st_size):
            content = path.read_bytes()
            cut_short(path)
            assert not store.cache.has(entry.name)
            path.write_bytes(content)
    entries = store.cache.entries()
    for entry in entries:
        cut_short(max(entry.iterdir(), key=lambda path: path.stat().st_size))
    assert results() == expected
    assert all(store.cache.has(entry.name) for entry in entries) and cached() == decoded


def test_a_training_whose_saved_state_is_cut_short_starts_again(store, monkeypatch, tmp_path):
    settings = {**TOY, **TINY, "kind": "explore", "recipe.epochs": 3}
    with monkeypatch.context() as patch:  # as if it had been killed just before its end
        patch.setattr(cache, "LEAST_PAUSE_SECONDS", 0)
        patch.setattr(cache.StoredCheckpointer, "discard", lambda self: None)
        whole = run("cupid-fashion", settings)
    (state,) = store.cache.folder.glob("*.unfinished/state.safetensors")
    shutil.rmtree(state.parent.with_suffix(""))
    cut_short(state)
    again = run("cupid-fashion", settings)
    assert again.metrics == whole.metrics and "resumed_after_epoch" not in again.provenance
    assert not state.parent.exists()


@pytest.mark.parametrize(
    ("column", "value"),
    [("spec", '{"kind": "unl'), ("spec", "[]"), ("findings", '{"metrics": 1}'), ("findings", b"\xff"), ("status", "x")],
)
def test_a_run_with_a_damaged_record_is_named_and_the_others_open(runs, home, answer, tmp_path, column, value):
    store, bad = Store(), runs["text"]
    others = [run_id for run_id in store.runs.ids() if run_id != bad]
    change_row(home, bad, column, value)
    listed, said = answer("runs", "--json")
    assert [each["id"] for each in listed] == others and f"Run {bad} is damaged" in said
    assert store.runs.newest(1)[0].id == others[0]
    assert [each.id for each in store.runs.several(each.id for each in store.runs.headlines())] == others
    for arguments in (["show"], ["ids"], ["table"], ["purge"], ["export", "--out", tmp_path / "run.zip"]):
        assert f"Run {bad} is damaged" in answer(*arguments, bad, status=1)[1]
    assert [it["about"] for it in answer("doctor", "--json", status=1)[0]["problems"]] == [bad]
    answer("delete", bad, "--yes")
    assert answer("doctor", "--json")[0]["ok"]


def test_damaged_curves_or_a_damaged_queued_run_hold_nothing_up(runs, home, answer):
    store = Store()
    change_row(home, runs["unlearn"], "traces", '{"step": [1, ')
    assert "curves" in store.runs.get(runs["unlearn"]).warnings[-1]
    assert "curves cannot be read" in answer("show", runs["unlearn"], status=1)[1]
    bad, good = (store.runs.enqueue(toy_spec().to_dict(), "Queued") for _ in range(2))
    change_row(home, bad, "spec", "{")
    cut_short(store.runs.folders.path(bad) / "launch.json")
    assert [work.id for work in store.runs.work()] == [bad, good] and store.runs.launch_of(bad).plugins == []


def flip(path):
    content = path.read_bytes()
    path.write_bytes(content[:-20] + bytes([content[-20] ^ 1]) + content[-19:])


@pytest.mark.parametrize("harm", [cut_short, os.remove, flip])
def test_a_run_with_damaged_files_is_named_and_the_others_open(runs, answer, tmp_path, harm):
    store, bad = Store(), [runs[name] for name in ("unlearn", "tune")]
    for run_id in bad:
        for path in store.runs.files(run_id).path.iterdir():
            harm(path)
    asked = [["weights", "--out", tmp_path / "w.safetensors"], ["ids"], ["report", "--out", tmp_path / "r.html"]]
    for arguments in asked:
        assert f"Run {bad[0]} is damaged: its file" in answer(*arguments, bad[0], status=1)[1]
        answer(*arguments, runs["audited"])
    assert f"Run {bad[1]} is damaged" in answer("trial", bad[1], status=1)[1]
    assert f"Run {bad[1]} is damaged" in answer("resume", bad[1], "--trials", 4, status=1)[1]
    with pytest.raises(RunError, match=f"Run {bad[0]} is damaged"):
        run({"model": {"run": bad[0]}, "forget": {"classes": ["Bag"]}})
    assert {it["about"] for it in answer("doctor", "--json", status=1)[0]["problems"]} == set(bad)


def test_weights_with_one_changed_bit_are_not_built_on(runs):
    flip(Store().runs.files(runs["unlearn"]).arrays_path("unlearned"))
    with pytest.raises(RunError, match=r"unlearned\.safetensors has changed"):
        run({"model": {"run": runs["unlearn"]}, "forget": {"classes": ["Bag"]}})


def test_the_doctor_finds_a_damaged_ledger_and_a_queue_that_nobody_serves(runs, answer):
    store = Store()
    found = answer("doctor", "--json")[0]
    assert (found["store"]["runs"], found["store"]["ledgers"]) == (len(store.runs.ids()), 1)
    assert found["device"]["name"] and found["versions"]["torch"] and "No problem" in answer("doctor")[0]
    flip(next(store.ledgers.glob("clothes/constants.*")))
    queued = store.runs.enqueue(toy_spec().to_dict(), "Queued")
    text = answer("doctor", status=1)[0]
    assert "Problem: The ledger 'clothes' does not verify" in text and f"`unlearn-lab watch {queued}`" in text


@pytest.mark.slow(in_ci=True)
def test_a_run_outlasts_its_source_and_a_repeat_never_reuses_stale_stages(store, tmp_path, answer):
    source = write_files(tmp_path / "photos", coloured_classes(["red", "green", "blue"]))
    first = on_photos(source)
    assert "original" in on_photos(source).provenance["reused"]

    def still_serves():
        assert answer("show", first.id, "--json")[0] == first.model_dump(mode="json")
        assert len(answer("ids", first.id)[0].split()) == first.summary["forget_samples"]
        answer("report", first.id, "--out", tmp_path / "report.html", "--include-samples")
        answer("weights", first.id, "--out", tmp_path / "weights.safetensors")
        answer("export", first.id, "--out", tmp_path / "run.zip")

    # In place, with the same name and size.
    changed, before = source / "green/0.png", (source / "green/0.png").stat()
    changed.write_bytes(image_bytes((0, 0, 0)).ljust(before.st_size, b"\0"))
    still_serves()
    second = on_photos(source)
    assert second.provenance["reused"] == [] and second.provenance["data_digest"] != first.provenance["data_digest"]
    with pytest.raises(InputError, match="has changed since run"):
        run({"model": {"run": first.id}, "forget": {"classes": ["green"]}})
    shutil.rmtree(source)
    still_serves()
    with pytest.raises(InputError, match="does not exist"):
        run(first.spec)
    assert answer("purge", first.id, "--json")[0]["removed"]["stages"] and not list(store.home.glob("cache/images-*/*"))
