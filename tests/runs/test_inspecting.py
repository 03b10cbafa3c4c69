import numpy as np
import pytest
import torch

from tests.support import TOY, coloured_classes, write_files
from unlearn_core import InputError, run
from unlearn_core.data import fashion
from unlearn_core.plots.attribution import object_shares
from unlearn_core.plots.landscape import known_stride
from unlearn_core.runs.inspections import progress, surfaces
from unlearn_core.runs.inspections.reopening import reopen
from unlearn_core.spec.inspections import ROLES, Attribution, Surface
from unlearn_core.store.home import Store


def advance(store, run_id, asked):
    progress.advance(store, run_id, type(asked).__name__, asked.model_dump())
    return store.runs.derived(run_id).read_arrays(asked.file_name())


def finished(store, run_id, asked):
    while (arrays := advance(store, run_id, asked))["done"] < 1:
        pass
    return arrays


@pytest.fixture
def toy(shared_home):
    return Store(), run("cupid-fashion", {**TOY, "device": "cpu"})


def test_the_plane_has_each_models_evaluated_loss_at_its_point(toy):
    store, result = toy
    arrays = finished(store, result.id, Surface(view="models", samples=100))
    scores = store.runs.files(result.id).read_table("scores").query("member")
    assert arrays["axes"][:, [4, 20]].tolist() == [[0, 1]] * 2
    for name, place in {"original/0": (4, 4), "unlearned/0": (20, 4), "retrained/1": (4, 20)}.items():
        assert arrays["forget"][place] == pytest.approx(np.logaddexp(0, -scores[f"loss/{name}"]).mean(), rel=1e-4)
        assert [arrays["forget"][place], arrays["retain"][place]] == pytest.approx(arrays[f"at/{name[:-2]}"], rel=1e-4)
    trail = store.runs.files(result.id).read_table("trail")
    assert trail[["across", "up"]].iloc[[0, -1]].to_numpy() == pytest.approx(np.array([[0, 0], [1, 0]]), abs=1e-6)


def test_a_coarse_grid_comes_first_and_work_resumes_from_its_file(toy, monkeypatch):
    (store, result), asked = toy, Surface(view="random", direction=0, samples=16)
    whole = finished(store, result.id, asked)
    store.runs.derived(result.id).arrays_path(asked.file_name()).write_bytes(b"damaged")
    monkeypatch.setattr(progress, "_MOMENT_SECONDS", 0)
    strides = []
    while (arrays := advance(store, result.id, asked))["done"] < 1:
        strides.append(known_stride(arrays))
        progress._unfinished.clear()
    assert list(dict.fromkeys(strides)) == [None, 4, 2]
    assert np.array_equal(arrays["forget"], whole["forget"])


def test_a_samples_slice_rises_by_its_sharpness(toy):
    store, result = toy
    sample = store.runs.files(result.id).read_table("samples").nlargest(1, "sharpness").iloc[0]
    reach = finished(store, result.id, Surface(view="samples", direction=0, sample=sample["id"]))["axes"][0, -1]
    losses = finished(store, result.id, Surface(view="samples", direction=0, sample=sample["id"], zoom=1e-3 / reach))
    assert losses["forget"][-1] - losses["forget"][12] == pytest.approx(sample["sharpness"], rel=0.01)


def test_cupids_directions_lie_on_their_own_pathways(toy):
    store, result = toy
    opened, asked = reopen(store, result.id), Surface(view="cupid")
    causal, bias = surfaces._cupids(opened, asked, surfaces.loss_sets(opened, asked)["forget"])
    for name, percent in opened.files.read_arrays("entry_percent").items():
        assert not causal[name][torch.tensor(percent > 50)].any()
        assert not bias[name][torch.tensor(percent <= 50)].any()
    losses = finished(store, result.id, Surface(view="cupid", direction=0))["forget"]
    assert losses[11] < losses[12] < losses[13]


@pytest.mark.parametrize("view", ["models", "random", "cupid", "hessian"])
def test_nothing_is_made_on_the_default_device(toy, view):
    store, result = toy
    with torch.device("meta"):
        assert np.isfinite(finished(store, result.id, Surface(view=view, direction=1, samples=16))["retain"]).all()


def test_masks_and_other_backgrounds_are_of_the_very_garments(toy):
    data = reopen(toy[0], toy[1].id).data
    rows = np.array([0, 150, len(data.ids) - 1])
    masks, black = fashion.object_masks(data, rows), fashion.on_each_background(data, rows)["Black"]
    assert np.array_equal(black[masks == 1], data.inputs[rows][masks == 1])
    assert not black[masks == 0].any()
    assert object_shares(np.stack([masks == 1, -1.0 * (masks == 0)], 1), masks).tolist() == [[1, 0]] * 3


def test_own_images_are_reopened_with_their_cuts_and_refused_once_changed(tmp_path, store):
    root = write_files(tmp_path / "photos", coloured_classes(["a", "b", "c"]))
    spec = {"data": {"source": str(root), "image_size": 8}, "model": {"classes": ["c", "a", "b"]}}
    result = run(spec, {"forget.ids": ["a/1.png", "b/2.png"], "method.name": "none", "reference.seeds": 1})
    arrays = finished(store, result.id, Attribution(method="Occlusion", roles=list(ROLES), ids=["a/1.png"]))
    assert arrays["maps"].shape == (1, 3, 8, 8)
    assert np.array_equal(arrays["maps"][:, 0], arrays["maps"][:, 1])
    (root / "a/0.png").unlink()
    with pytest.raises(InputError, match="has changed since this run"):
        reopen(store, result.id)
