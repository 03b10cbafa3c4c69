"""What someone does on a machine that they reach by ssh."""

import json

import psutil
import pytest
import torch

from tests.support import ENDLESS, TOY, eventually, lab, set_flags, submit, toy_spec, write_files
from unlearn_core import RunError, run
from unlearn_core.errors import Cancelled
from unlearn_core.models import training
from unlearn_core.store import cache
from unlearn_core.ui.server import tunnel_advice
from unlearn_core.worker.lane import lane_of

SHIFT = """
from unlearn_core import method

@method("shift")
def shift(model, forget):
    model.output.bias.data[1] += {}
"""


@pytest.mark.slow(in_ci=True)
def test_detach_watch_and_cancel_with_a_plug_in_that_is_edited_between_runs(tmp_path, store):
    flags = [*set_flags({**TOY, "reference.seeds": 0, "method.name": "shift"}), "--plugin", tmp_path / "mine.py"]
    for change, accuracy in ((-99, 0), (999, 1)):
        write_files(tmp_path, {"mine.py": SHIFT.format(change).encode()})
        queued = json.loads(lab("run", "cupid-fashion", *flags, "--detach", "--json").stdout)
        watched = lab("watch", queued["id"], "--json")
        assert (watched.returncode, json.loads(watched.stdout)["metrics"]["unlearned"]["forget_accuracy"]) == (
            0,
            accuracy,
        )
    assert (
        lab("ids", queued["id"]).stdout.split() == store.runs.files(queued["id"]).read_table("samples")["id"].tolist()
    )

    endless = lab("run", "cupid-fashion", *set_flags(ENDLESS), "--detach").stdout.strip()
    eventually(lambda: store.runs.get(endless).status == "running")
    assert lab("cancel", endless).stdout.strip() == f"Run {endless} is cancelled."
    assert [lab(command, name).returncode for command, name in (("watch", endless), ("cancel", "nothing"))] == [1, 2]


@pytest.mark.slow(in_ci=True)
def test_each_job_keeps_its_own_cards_and_jobs_for_two_cards_run_side_by_side(store, monkeypatch):
    jobs = []
    for card in ("70", "70", "71"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", card)
        jobs.append(submit(store, toy_spec(ENDLESS)))

    def cards_of_running():
        running = [work for work in store.runs.work() if work.status == "running"]
        return {work.id: psutil.Process(work.process[0]).environ()["CUDA_VISIBLE_DEVICES"] for work in running}

    eventually(lambda: cards_of_running() == {jobs[0]: "70", jobs[2]: "71"})
    store.runs.cancel(jobs[0])
    eventually(lambda: cards_of_running() == {jobs[1]: "70", jobs[2]: "71"})


def test_which_card_a_job_is_for():
    jobs = [("auto", None), ("cuda:1", None), ("auto", "1"), ("cuda:1", "3, 1"), ("auto", ""), ("cpu", "1")]
    lanes = [lane_of(device, {} if cards is None else {"CUDA_VISIBLE_DEVICES": cards}) for device, cards in jobs]
    assert lanes == ["card 0", "card 1", "card 1", "card 1", "cpu", "cpu"]


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_training_resumes_from_its_last_epoch_and_gives_the_same_weights(store, monkeypatch, tmp_path, optimizer):
    plugin = """
from torch import nn
from unlearn_core import architecture
layers = lambda: [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten()]
architecture("dropping")(lambda classes: nn.Sequential(*layers(), nn.Linear(400, classes)))
"""
    path = write_files(tmp_path, {"mine.py": plugin.encode()}) / "mine.py"
    settings = {**TOY, "recipe.optimizer": optimizer, "recipe.flip": True, "model.architecture": "dropping"}

    def explored():
        return run("cupid-fashion", {**settings, "kind": "explore"}, plugins=[path])

    steps, real = [], training.learning_rate

    def counted(recipe, step, epoch_steps):
        steps.append(step / epoch_steps)
        if len(steps) == 25:
            raise Cancelled
        return real(recipe, step, epoch_steps)

    monkeypatch.setattr(training, "learning_rate", counted)
    monkeypatch.setattr(cache.StoredCheckpointer, "is_due", lambda self: True)
    with pytest.raises(RunError, match="cancelled"):
        explored()
    resumed = explored()
    assert (steps[24:26], resumed.provenance["resumed_after_epoch"]) == ([2.4, 2], 2)
    assert not list(store.home.glob("cache/*.unfinished"))

    monkeypatch.setenv("UNLEARN_LAB_HOME", str(tmp_path / "other"))
    whole = type(store)().runs.files(explored().id).read_arrays("original")
    torch.testing.assert_close(store.runs.files(resumed.id).read_arrays("original"), whole, rtol=0, atol=0)


def test_the_tunnel_line():
    assert "ssh -L 8502:127.0.0.1:8502 -p 2222 " in tunnel_advice("192.0.2.1 50000 192.0.2.7 2222", 8502)
    assert "@192.0.2.7\n" in tunnel_advice("192.0.2.1 50000 192.0.2.7 22", 8502)
