import csv
import io

import numpy as np
import pytest
from sklearn.svm import SVC

from tests.support import TOY, lab, set_flags
from unlearn_core import InputError, run
from unlearn_core.evaluation.membership import mia_efficacy
from unlearn_core.models.training import learning_rate
from unlearn_core.plots.table_text import to_csv, to_latex, to_markdown
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.home import Store

SAMPLES = {**TOY, "forget.fraction": 0.2, "compare.terms": "own", "compare.seeds": 2, "reference.seeds": 1}
KEYS = ("forget_train_accuracy", "retain_train_accuracy", "retain_accuracy", "mia_efficacy")


@pytest.mark.parametrize("seed", range(3))
def test_mia_efficacy_is_that_of_the_plain_classifier(seed):
    rng = np.random.default_rng(seed)
    retained, unseen, forgotten = rng.beta(8, 0.4, 600), rng.beta(1.5, 0.6, 600), rng.beta(3, 0.6, 1000)
    plain = SVC(C=3, gamma="auto", kernel="rbf").fit(np.r_[retained, unseen][:, None], [0] * 600 + [1] * 600)
    expected = plain.predict(forgotten[:, None]).mean()
    assert mia_efficacy(retained, unseen, forgotten) == pytest.approx(expected, abs=0.005)
    assert mia_efficacy(np.tile(retained, 5), unseen, forgotten) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("vary", "originals", "requests", "words"),
    [
        ("everything", 2, 2, "the original, any"),
        ("request", 1, 2, "its own retrained models"),
        ("method", 1, 1, "only"),
    ],
)
def test_the_table_is_the_mean_of_its_runs_and_says_what_they_vary(shared_home, vary, originals, requests, words):
    methods = [{"name": "finetune", "stop": "budget", "steps": 3, "optimizer": "sgd"}]
    result, runs = run("compare-fashion", {**SAMPLES, "compare.methods": methods, "compare.vary": vary}), Store().runs
    children = [runs.get(each) for each in result.summary["runs"]]
    assert len({child.provenance["seeds"]["original"] for child in children}) == originals
    assert len({tuple(runs.files(child.id).read_table("forgotten")["id"]) for child in children}) == requests
    assert (len(result.references), len({child.provenance["seeds"]["method"] for child in children})) == (requests, 2)

    own, retrained = (
        np.array([[c.metrics[role][key] for key in KEYS] for c in children]) for role in ("unlearned", "retrained")
    )
    expected = 100 * np.column_stack([1 - own[:, 0], own[:, 1:], np.abs(own - retrained).mean(1)])
    row = next(csv.DictReader(io.StringIO(to_csv(result, ["own"], "field"))))
    for part, values in (("mean", expected.mean(0)), ("deviation", expected.std(0, ddof=1))):
        found = [float(row[f"{title}_{part}"]) for title in ("UA", "RA", "TA", "MIA", "Mean_gap")]
        assert found == pytest.approx(values, abs=1e-9)
    for write in (to_markdown, to_latex):
        assert words in write(result, ["own"], "field")
    assert run(children[1].spec).metrics == children[1].metrics


def test_a_name_stays_text_in_every_format(shared_home):
    result = run("cupid-fashion", {**TOY, "method.called": r"=1+1 | \input{x} <b>"})
    assert r"'=1+1" in to_csv(result, ["own"], "field")
    assert r"=1+1 \textbar{} \textbackslash{}input\{x\} \textless{}b\textgreater{}" in to_latex(
        result, ["own"], "field"
    )
    assert r"=1+1 \| \\input{x} \<b>" in to_markdown(result, ["own"], "field")


def test_redrawn_forget_sets_are_costed_beforehand_and_cannot_share_a_checkpoint(store):
    settings = {**SAMPLES, "compare.vary": "request", "compare.seeds": 4, "compare.methods": "saul"}
    assert (
        "Retrain 1 model for each of 4 forget sets"
        in lab("run", "compare-fashion", *set_flags(settings), "--estimate").stdout
    )
    assert store.runs.newest() == []
    with pytest.raises(InputError, match="made for one request"):
        load_spec("compare-fashion", {**settings, "reference.checkpoints": ["mine.pt"]})


def test_the_standard_presets_rate_drops_at_epochs_91_and_136():
    recipe = load_spec("cifar10-standard").recipe
    rates = [learning_rate(recipe, step, 176) for epoch in (91, 136) for step in (176 * epoch - 1, 176 * epoch)]
    assert rates == pytest.approx([0.1, 0.01, 0.01, 0.001])


@pytest.mark.parametrize("request_", [{}, {"forget.classes": "Bag"}])
def test_the_standard_preset_runs_at_toy_size_and_says_that_it_is_untried(shared_home, request_):
    toy = {**TOY, "data.source": "fashion", "model.architecture": "small-cnn", "data.train_per_class": 10}
    methods = [{**each, "steps": 2} for each in load_spec("cifar10-standard").to_dict()["compare"]["methods"]]
    result = run("cifar10-standard", {**toy, "compare.seeds": 1, "compare.methods": methods, **request_})
    assert len(result.summary["table"]) == len(methods)
    assert "not been run at full size" in result.warnings[0]
