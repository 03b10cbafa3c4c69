"""`audit()` on models that the lab did not train."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.real import census
from tests.networks import fitted
from unlearn_core import InputError, audit, unlearn


def noisy(count, seed):
    """Labels with much noise, which a network can only learn by heart."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(count, 12, generator=generator)
    return x, (x[:, :3] + torch.randn(count, 3, generator=generator)).argmax(1)


def trained(seed, *parts):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(12, 64), nn.ReLU(), nn.Linear(64, 3))
    return fitted(model, *map(torch.cat, zip(*parts, strict=True)))


DATA = {"forget": noisy(150, 1), "retain": noisy(300, 2), "test": noisy(600, 3)}


@pytest.fixture(scope="module")
def original():
    return trained(0, DATA["forget"], DATA["retain"])


@pytest.fixture(scope="module")
def retrained():
    return [trained(seed, DATA["retain"]) for seed in range(1, 8)]


@pytest.mark.parametrize("count", [0, 1, 2, 6])
def test_the_controls_get_their_verdicts_with_any_number_of_retrained_models(count, original, retrained, home):
    kept, gone = (audit(original, each, **DATA, retrained=retrained[:count]) for each in (original, retrained[-1]))
    assert (kept.verdict, gone.verdict) == ("remembered", "indistinguishable")
    assert gone.basis == ("permutation" if count < 3 else "references")
    assert ("150 forgotten samples against 600 unseen samples" in gone.evidence[-1]) == (count < 3)
    assert not home.exists()


def test_a_wrecked_model_is_damaged(original):
    assert audit(original, nn.Sequential(nn.Linear(12, 3)), **DATA).verdict == "damaged"


def test_unseen_data_of_another_population_gives_no_verdict(original, retrained):
    x, y = DATA["test"]
    found = audit(original, retrained[0], **{**DATA, "test": (x + 0.5, y)})
    assert found.verdict == "inconclusive" and "training population" in found.evidence[0]


def test_one_person_is_too_few_to_clear(original, retrained):
    people = {"forget": ["Ada"] * 150, "test": np.arange(600) // 150}
    found = audit(original, retrained[0], **DATA, people=people)
    assert found.verdict == "inconclusive" and "1 forgotten person against 4 unseen people" in found.evidence[-1]


def test_a_class_is_never_cleared_without_retrained_models():
    x, y = noisy(450, 4)
    data = {"forget": (x[y == 0], y[y == 0]), "retain": (x[y > 0], y[y > 0]), "test": DATA["test"]}
    original = trained(0, (x, y))
    lowered = copy.deepcopy(original)
    lowered[2].bias.data[0] -= 100
    verdicts = [audit(original, each, **data).verdict for each in (original, lowered, trained(1, data["retain"]))]
    assert verdicts == ["remembered", "hidden", "inconclusive"]


def test_each_persons_exposure_is_as_counted_by_hand(original, retrained, tmp_path):
    names = [f"Person {number % 30}" for number in range(150)]
    found = audit(original, retrained[0], **DATA, people={"forget": names, "test": np.arange(600) // 5})
    table = found.table(by="person").set_index("person")
    for role, model in (("original", original), ("unlearned", retrained[0])):
        own, unseen = (
            nn.functional.cross_entropy(copy.deepcopy(model).double()(x.double()), y, reduction="none").detach()
            for x, y in (DATA["forget"], DATA["test"])
        )
        shares = [
            float((unseen[DATA["test"][1] == y] > loss).double().mean())
            for loss, y in zip(own, DATA["forget"][1], strict=True)
        ]
        by_hand = np.reshape(shares, (5, 30)).mean(0)
        assert table.loc[names[:30], f"exposure_{role}"].to_numpy() == pytest.approx(by_hand, abs=0.01)
    assert table["exposure_unlearned"].is_monotonic_decreasing and set(table["samples"]) == {5}

    for write in (found.record, found.report):
        page = write(tmp_path / "page.html").read_text(encoding="utf-8")
        assert found.verdict in page.lower() and "Person 7" not in page
    assert "Person 7" in found.record(tmp_path / "page.html", include_names=True).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"test": DATA["retain"]}, "retain: holds 300 of the 300 samples of test"),
        ({"people": {"forget": ["Ada"] * 150}}, "has 0 names for test"),
        ({"retrained": [nn.Linear(12, 4)]}, r"retrained\[0\]: has 4 classes"),
    ],
)
def test_a_mistake_is_named(changes, cause, original):
    with pytest.raises(InputError, match=cause):
        audit(original, original, **{**DATA, **changes})


@pytest.mark.slow(in_ci=True)
@pytest.mark.skipif("UNLEARN_LAB_TEST_DATA" not in os.environ, reason="UNLEARN_LAB_TEST_DATA is not set")
def test_twenty_people_of_the_census_are_erased_from_their_owners_model():
    table = census.prepared(Path(os.environ["UNLEARN_LAB_TEST_DATA"]))
    model, rows = census.trained(table, 0), table.query("split == 'train'")
    parts = rows[:20], rows[20:], table.query("split == 'test'")
    forget, retain, test = (DataLoader(TensorDataset(*census.tensors(part)), 256, shuffle=True) for part in parts)
    done = unlearn(model, forget, retain)
    found = audit(model, done.model, forget=forget, retain=retain, test=test)
    accuracy = found.table().loc["retain_accuracy"]
    assert done.exact and accuracy["unlearned"] > accuracy["original"] - 0.01
    assert found.verdict == "inconclusive"  # 20 rows leave next to no trace in this model
    assert len(found.figure("people").data[-1].x) == 20
