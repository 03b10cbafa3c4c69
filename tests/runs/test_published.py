"""Hugging Face classifiers of images and of texts, by folder and by name."""

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from tests.published import LABELS, save_image_model, save_photographs, their_logits, toy_on_messages
from tests.support import METHODS, contents_of
from unlearn_core import InputError, run, unlearn
from unlearn_core.api.running import validated
from unlearn_core.cli.main import main
from unlearn_core.runs.registry import validate
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import registered_methods
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.ui.workspace.launchable import method_name


def forgetting(model, photographs, name, **more):
    spec = {"data": {"source": str(photographs)}, "model": {"architecture": str(model)}, "forget": {"classes": [name]}}
    return run(spec, more)


def check_log_odds(result, store, model, photographs, output):
    """The run's own figures for the original are those that the library gives for the files."""
    scores = store.runs.files(result.id).read_table("scores")
    logits = their_logits(model, [next(photographs.glob(f"*/{name}")) for name in scores["id"]])
    expected = logits.double().softmax(1)[:, output].logit().numpy()
    assert scores["loss/original/0"].to_numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("kind", "saving"), [("resnet", {}), ("vit", {"max_shard_size": "5KB"})])
def test_a_folder_of_one_class_is_forgotten_and_exported(kind, saving, tmp_path, store):
    model = save_image_model(tmp_path / "model", kind, **saving)
    assert (len(list(model.glob("*.safetensors"))) > 1) == bool(saving)
    photographs = save_photographs(tmp_path / "photos" / "Golden_Retriever").parent
    unrelated = str(save_photographs(tmp_path / "other", 9))
    result = forgetting(
        model, photographs, "Golden_Retriever", **{"data.unrelated": unrelated, "method.name": "head-only"}
    )
    assert result.spec["model"]["pretrained"] and len(result.provenance["classes"]) == len(LABELS)
    check_log_odds(result, store, model, photographs, 1)

    assert main(["weights", result.id, "--out", str(tmp_path / "out")]) == 0
    files = sorted(photographs.glob("*/*"))
    before, after = (their_logits(folder, files) for folder in (model, tmp_path / "out"))
    assert (after[:, 1] < before[:, 1] - 1).all() and torch.allclose(after[:, 2:], before[:, 2:], atol=1e-5)
    assert hf.AutoConfig.from_pretrained(tmp_path / "out").id2label[0] == LABELS[0]


def test_one_class_may_come_with_its_own_splits(tmp_path, store):
    save_photographs(tmp_path / "photos" / "train" / "tench")
    Image.new("RGB", (30, 30), "red").save(save_photographs(tmp_path / "photos" / "test" / "tench", 0) / "red.png")
    result = forgetting(save_image_model(tmp_path / "model"), tmp_path / "photos", "tench", **{"method.name": "none"})
    assert store.runs.files(result.id).read_table("splits").query("split == 'test'")["id"].tolist() == [
        "test/tench/red.png"
    ]


def test_answers_that_change_on_unrelated_images_are_damage(tmp_path):
    model, photographs = save_image_model(tmp_path / "model", "vit"), save_photographs(tmp_path / "photos" / "1").parent
    wrecking = {"name": "gradient-ascent", "learning_rate": 0.5, "stop": "budget", "steps": 3}
    unrelated = save_photographs(tmp_path / "other", 20)
    result = forgetting(model, photographs, "1", **{"data.unrelated": str(unrelated), "method": wrecking})
    assert main(["weights", result.id, "--out", str(tmp_path / "out")]) == 0
    before, after = (their_logits(each, unrelated.iterdir()).argmax(1) for each in (model, tmp_path / "out"))
    changed = float((before != after)[before != 1].float().mean())
    assert changed > 0.3 and result.summary["damaged"] and f"{changed:.0%}" in result.summary["outcome"]


def test_a_lora_adapter_is_merged_into_its_model(tmp_path, store):
    from peft import LoraConfig, get_peft_model

    base = hf.AutoModelForImageClassification.from_pretrained(save_image_model(tmp_path / "base", "vit"))
    adapted = get_peft_model(base, LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(save_image_model(tmp_path / "merged", "vit"))
    photographs = save_photographs(tmp_path / "photos" / "tench").parent
    result = forgetting(tmp_path / "adapter", photographs, "tench", **{"method.name": "none"})
    check_log_odds(result, store, tmp_path / "merged", photographs, 0)


@pytest.mark.parametrize(
    ("name", "more", "cause"),
    [
        ("crane", {}, r"could be crane \(2\) \(output 2\) or"),
        ("golden retriver", {}, "is no output of the model.*golden retriever"),
        ("tench", {"method.name": "finetune"}, "needs retained data"),
        ("tench", {"reference.seeds": 2}, "nothing can be retrained"),
    ],
)
def test_what_cannot_work_names_its_cause(name, more, cause, tmp_path):
    photographs = save_photographs(tmp_path / "photos" / name).parent
    with pytest.raises(InputError, match=cause):
        forgetting(save_image_model(tmp_path / "model"), photographs, name, **more)


@pytest.fixture
def in_app(store, monkeypatch):
    monkeypatch.setattr("unlearn_core.ui.state.store", lambda: store)
    monkeypatch.setattr("unlearn_core.ui.rights.is_visitor", lambda: False)


@pytest.fixture(scope="module")
def of_messages(tmp_path_factory):
    return toy_on_messages(tmp_path_factory.mktemp("messages"))


@pytest.mark.parametrize("method", METHODS)
def test_every_general_method_takes_a_text_classifier(method, of_messages, shared_home):
    few = {"steps": 2} if "steps" in registered_methods()[method].model_fields else {}
    few |= {"share": 0.1} if method == "potion" else {}  # whose search starts from almost no weights
    result = run(of_messages, {"method": {"name": method, **few}})
    assert result.metrics["original"]["forget_accuracy"] == result.metrics["original"]["retain_accuracy"] == 1
    before, after = (
        torch.nn.utils.parameters_to_vector(result.model(role).parameters()) for role in ("original", "unlearned")
    )
    assert after.isfinite().all() and torch.equal(before, after) == (method == "none")


def test_texts_get_the_same_default_method_whether_or_not_their_model_is_named(of_messages, store, in_app):
    for spec in (of_messages, {**of_messages, "model": {}}):
        launched = validate(load_spec(spec), StoreWorkspace(store), with_model=False).method
        assert (method_name(spec), launched.name) == ("delete", "delete")


def test_a_text_classifier_is_looked_into_audited_and_exported(of_messages, shared_home, tmp_path):
    result = run(of_messages, {"audit.level": "full", "audit.references": 3, "method": {"name": "cupid", "steps": 1}})
    assert result.summary["verdict"] == "remembered" and result.provenance["noun"] == "text"
    assert "fee" in result.figure("attributions").to_json()
    assert {"sharpness", "pathways", "landscape"} <= set(result.figures)
    assert "said the" not in result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert main(["weights", result.id, "--of", "original", "--out", str(tmp_path / "out")]) == 0
    assert (
        hf.pipeline("text-classification", str(tmp_path / "out"))("why was there a fee said the red owl")[0]["label"]
        == "fee"
    )


def test_deleting_the_run_leaves_none_of_its_texts(of_messages, home):
    result = run(of_messages, {"method.name": "none", "reference.seeds": 0})
    result.figure("attributions")
    assert any(b"said" in content for content in contents_of(home).values())
    assert main(["delete", result.id, "--yes"]) == 0
    assert [name for name, content in contents_of(home).items() if b"said" in content] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_a_published_model_gives_its_librarys_logits(name, tmp_path, store):
    from sklearn.datasets import load_sample_image

    (folder := tmp_path / "photos" / "daisy").mkdir(parents=True)
    for number, size in enumerate([(640, 427), (2560, 1708), (300, 451)]):
        Image.fromarray(load_sample_image("flower.jpg")).resize(size).save(folder / f"{number}.jpg")
    result = forgetting(f"hf/{name}", folder.parent, "daisy", **{"method.name": "none"})
    check_log_odds(result, store, name, folder.parent, 985)


@pytest.mark.slow
def test_distilbert_forgets_sentences_with_no_wrapper():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model, tokenizer = (
        hf.AutoModelForSequenceClassification.from_pretrained(name),
        hf.AutoTokenizer.from_pretrained(name),
    )
    sentences = tokenizer(["a gorgeous film", "I loved every minute of it"], padding=True, return_tensors="pt")
    done = unlearn(model, (sentences, ["POSITIVE"] * 2))
    with torch.no_grad():
        before, after = (each(**sentences).logits for each in (model, done.model))
    assert type(done.model) is type(model) and np.array_equal([before.argmax(1), after.argmax(1)], [[1, 1], [0, 0]])
    loss = torch.nn.functional.cross_entropy(before, torch.ones(2, dtype=torch.long))
    assert done.traces["forget_loss"][0] == pytest.approx(float(loss), rel=1e-2)


def test_a_further_request_gets_the_default_method_of_the_model_that_it_inherits(tmp_path, store, in_app):
    for name in ("tench", "Golden_Retriever"):
        photographs = save_photographs(tmp_path / "photos" / name, 8 + len(name)).parent
    first = forgetting(save_image_model(tmp_path / "model"), photographs, "tench", **{"method.name": "none"})
    further = {"model": {"run": first.id}, "forget": {"classes": ["Golden_Retriever"]}}
    shown, launched = method_name(further), validated(load_spec(further), StoreWorkspace(store)).method
    assert (shown, launched.name, launched.stop) == ("delete", "delete", "settled")
