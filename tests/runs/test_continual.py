import json

import pytest
import torch
from safetensors.torch import load_file

from tests.heads import write_table
from tests.support import TOY_STREAM, coloured_classes, write_files
from unlearn_core import InputError, RunError, run
from unlearn_core.api.running import estimate_here
from unlearn_core.cli.main import main
from unlearn_core.continual.training import StreamTraining
from unlearn_core.errors import Cancelled
from unlearn_core.models.architectures import mlp
from unlearn_core.report.page import report_html
from unlearn_core.runs.continual.streams import Streams
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.variants import Variant
from unlearn_core.store.datasets import open_dataset

BOTH = "er+at+aflc+raer"


def toy(more=None):
    return run("continual-fashion", {**TOY_STREAM, **(more or {})})


def test_a_study_from_its_figures_to_its_weights_and_report(store, tmp_path, capsys):
    listed = ["er+at", "er+at+aflc", BOTH]
    more = {"continual.variants": listed, "continual.seeds": 2, "continual.baselines": True}
    result = toy({**more, "continual.memory_sweep": [0], "continual.sweep_seeds": 1})
    files, summary = store.runs.files(result.id), result.summary
    assert result.metrics == {}
    assert list(summary["variants"]) == listed
    assert list(summary["measures"]) == [*listed, "er", "er+at+raer", "no-replay", "joint", "joint+at"]
    seeds = files.read_table("seeds").set_index(["variant", "seed"])
    for name, means in summary["variants"].items():
        assert list(means) == ["class_clean", "class_attacked", "task_clean", "task_attacked", "last_task"]
        assert means == pytest.approx(seeds.loc[name, list(means)].mean().to_dict())
        assert 0 < means["class_attacked"] <= means["task_attacked"] <= 1
    assert summary["measures"]["no-replay"]["class_clean"]["mean"] < summary["measures"]["joint"]["class_clean"]["mean"]
    below = (seeds.loc["joint+at"] - seeds.loc[BOTH])[["class_attacked", "task_attacked"]]
    assert summary["measures"][BOTH]["rrd"]["mean"] == pytest.approx(100 * below.to_numpy().mean())
    shares = {(share["module"], share["added_to"]): share["class_clean"]["mean"] for share in summary["modules"]}
    assert shares["AFLC", "er+at"] + shares["RAER", "er+at+aflc"] == pytest.approx(shares["AFLC and RAER", "er+at"])
    assert files.read_table("cosines").groupby("memory").size().to_dict() == {0: 3, 40: 10}
    assert (
        files.read_table("strengths").groupby(["variant", "seed", "attack", "norm"])["accuracy"].diff().dropna() <= 0
    ).all()

    # A plain network with the exported weights, and so with no calibration, has the published accuracy.
    assert main(["weights", result.id, "--variant", "ER+aflc+at", "--out", str(tmp_path / "w.safetensors")]) == 0
    model, spec = mlp(4, 100), load_spec(result.spec)
    model.load_state_dict(load_file(tmp_path / "w.safetensors"))
    data = open_dataset(spec.data, 0, store)
    grey = torch.tensor(data.inputs[data.splits["test"], ..., 0]) / 255
    right = model((grey - 0.3) / 0.35).argmax(1).numpy() == data.labels[data.splits["test"]]
    assert right.mean() == pytest.approx(seeds.loc[("er+at+aflc", 0), "class_clean"], abs=1e-3)

    assert main(["show", result.id]) == main(["ids", result.id, "--of", "memory"]) == 0
    text, judged = capsys.readouterr().out, files.read_table(f"judged-{BOTH}")
    assert "What each module adds" in text
    assert set(text.splitlines()[-40:]) == set(judged["id"][judged["stored"]])
    assert "Gradients against memory size" in report_html(store, result.id)
    assert main(["weights", result.id, "--variant", "der", "--out", "w.safetensors"]) == 2


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"continual.memory": 0, "continual.variants": ["xder+trades+aflc-past+raer"]}, "nothing is replayed"),
        ({"continual.threshold": 0, "continual.variants": ["xder+raer"]}, "xder+raer replayed nothing"),
        ({"continual.threshold": 9, "attack.name": "square", "attack.norm": "l2"}, "RAER admits every image"),
        ({"continual.tasks": 3, "continual.order": "shuffled"}, "4 classes do not divide into 3 tasks"),
        ({"continual.tasks": 4, "continual.norm": "l2", "attack.name": "fgsm"}, "A task of one class"),
        ({"continual.epsilon": 8}, "set continual.epsilon to 0.0314"),
        ({"attack.epsilon": 8}, "set attack.epsilon to 0.0314"),
        ({"continual.memory_sweep": 5}, "memory_sweep was left out"),
    ],
)
def test_odd_settings_get_a_result_and_a_warning(store, changes, warning):
    result = toy(changes)
    assert any(warning in each for each in result.warnings)
    json.dumps(result.summary, allow_nan=False)
    assert sorted(label for task in result.summary["tasks"] for label in task) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"continual.tasks": 5}, "5 tasks need as many classes"),
        ({"continual.variants": ["er+aflk"]}, "Did you mean 'aflc'"),
        ({"continual.variants": ["at+er"]}, "should start with a learner"),
        ({"continual.variants": ["er+at+trades"]}, "both at and trades"),
        ({"continual.variants": ["joint+raer"]}, "joint has none"),
        ({"continual.variants": []}, "should list 1 to"),
        ({"continual.memory": -1}, "continual.memory: should be greater"),
        ({"forget.classes": ["Bag"]}, "forget: has no effect"),
        ({"model.checkpoint": "w.pt"}, "trains its models from the start"),
        ({"kind": "unlearn", "attack": {}}, "continual: has no effect"),
        ({"kind": "unlearn", "attack": {}, "model.variant": "er"}, "Name that run in model.run"),
    ],
)
def test_a_wrong_spec_is_refused_before_any_run(store, changes, words):
    with pytest.raises(InputError, match=words):
        toy(changes)
    assert store.runs.newest() == []


def test_a_table_is_refused_and_divergence_names_the_variant(tmp_path):
    write_table(tmp_path / "rows.csv", rows=60)
    with pytest.raises(InputError, match="this is a table"):
        run({"kind": "continual", "data": {"source": str(tmp_path / "rows.csv")}})
    with pytest.raises(RunError, match=r"er\+at\+aflc\+raer diverged"):
        toy({"recipe.learning_rate": 1e9})


def test_x_der_learns_a_task_of_one_class():
    found = toy({"continual.tasks": 3, "continual.variants": ["xder"], "recipe.epochs": 3}).summary["variants"]
    assert found["xder"]["last_task"] > 0.7


def test_each_reading_of_alpha_has_its_own_share():
    found = toy({"continual.variants": ["er", "er+aflc", "er+aflc-past", "er+aflc-current"]}).summary["modules"]
    assert [share["module"] for share in found] == ["AFLC", "AFLC-past", "AFLC-current"]


def test_a_run_that_is_cut_short_keeps_its_seeds_and_their_warnings(store, monkeypatch, capsys):
    learn = Streams._learn

    def only_one_seed(self, course):
        if course.number:
            raise Cancelled
        return learn(self, course)

    monkeypatch.setattr(Streams, "_learn", only_one_seed)
    with pytest.raises(RunError, match="cancelled"):
        toy({"continual.seeds": 2, "continual.threshold": 0})
    assert main(["show", store.runs.newest()[0].id]) == 0
    assert "replayed nothing" in capsys.readouterr().out
    assert store.runs.newest()[0].summary["seeds"] == 1


def test_only_what_a_change_touches_is_costed_and_learnt_again():
    both = {**TOY_STREAM, "continual.variants": ["er", "er+raer"]}
    toy(both)
    assert estimate_here(load_spec("continual-fashion", both)).seconds == 0
    for change, count in (({"continual.threshold": 1}, "1 stream"), ({"attack.steps": 2}, "2 streams")):
        item = estimate_here(load_spec("continual-fashion", {**both, **change})).items[0]
        assert (item.label, item.seconds > 0) == (f"Learn {count}", True)


def test_the_spellings_of_a_variant():
    names = ["DER++ + RAER + at", "derpp+at+raer", "der+++at+raer+at"]
    assert {Variant.named(name) for name in names} == {Variant("der++", "at", None, "raer")}
    assert load_spec("continual-fashion", {"continual.variants": "X-DER, der++"}).continual.variants == [
        "xder",
        "der++",
    ]


def test_a_papers_preset_runs_on_a_users_images_whose_names_stay_text(store, tmp_path):
    folder = write_files(tmp_path / "images", coloured_classes(["<img src=x>", "=1+1"], 6))
    small = {key: value for key, value in TOY_STREAM.items() if key.startswith(("continual", "attack"))}
    small |= {"data.source": str(folder), "data.image_size": 8, "model.architecture": "small-cnn", "recipe.epochs": 2}
    result = run("continual-tiny-imagenet-5120", small)
    assert "not run it at full size" in result.warnings[0]
    assert "img src=x" in (page := report_html(store, result.id))
    assert "<img src=x" not in page.replace("\\u003c", "<")


def test_a_continual_model_forgets_on_purpose(store, monkeypatch, capsys):
    first, streams, start = toy({"continual.variants": ["der++", BOTH]}), [], StreamTraining.__init__

    def noting(self, model, stream, variant, *more):
        start(self, model, stream, variant, *more)
        streams.append((variant.name, [sorted(set(stream.labels[rows])) for rows in stream.tasks], self.memory))

    monkeypatch.setattr(StreamTraining, "__init__", noting)
    onward = {"model.run": first.id, "model.variant": "der++", "forget.classes": ["Coat"], "reference.seeds": 1}
    second = run("cupid-fashion", onward)
    theirs, files = store.runs.files(first.id), store.runs.files(second.id)
    assert files.arrays_path("original").read_bytes() == theirs.arrays_path("der++").read_bytes()
    assert second.summary["original_accuracy"] == pytest.approx(first.summary["variants"]["der++"]["class_clean"])
    assert [stream[:2] for stream in streams] == [("der++", [[0], [2, 3]])]
    assert second.metrics["retrained"]["forget_accuracy"] == 0

    memory, forgotten = (
        theirs.read_table("memory").query("variant == 'der++'")["id"],
        files.read_table("forgotten")["id"],
    )
    assert main(["ids", second.id, "--of", "memory"]) == 0
    assert capsys.readouterr().out.split() == memory[~memory.isin(forgotten)].tolist()
    purged = memory.isin(forgotten).sum()
    assert second.summary["memory"] == {"purged": purged, "kept": 40 - purged}
    assert purged > 0

    third = run("cupid-fashion", {"model.run": second.id, "forget.classes": ["Trouser"], "reference.seeds": 1})
    assert streams[-1][:2] == ("der++", [[2, 3]])
    assert third.summary["memory"]["kept"] + third.summary["memory"]["purged"] == 40 - purged
    assert run(second.spec).metrics == second.metrics
    assert "Replay memory" in report_html(store, third.id)
    assert load_spec(second.spec, {"model.run": "another"}).model.variant == "der++"
    with pytest.raises(InputError, match="has not trained xder"):
        run("cupid-fashion", {**onward, "model.variant": "xder"})
    with pytest.raises(InputError, match=r"continual\.memory: comes from run"):
        run("cupid-fashion", {**onward, "continual.memory": 7})
    assert run("cupid-fashion", {"model.run": first.id, "reference.seeds": 0}).spec["model"]["variant"] == BOTH


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 7])
def test_the_preset(seed):
    found = run("continual-fashion", {"seed": seed}).summary["variants"]
    assert list(found) == ["er", "er+at", "er+at+aflc", "er+at+raer", BOTH]
    assert found[BOTH]["class_clean"] >= found["er+at"]["class_clean"] + 0.05
    assert found[BOTH]["class_attacked"] >= found["er+at"]["class_attacked"] + 0.02
    assert found[BOTH]["last_task"] >= 0.8
