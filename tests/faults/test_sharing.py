"""Several processes on one store."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.headless import Server
from tests.support import TOY, coloured_classes, eventually, lab_command, set_flags, submit, tarred, toy_spec
from unlearn_core import run
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import clear_caches, damaged_runs


def command_lines(count):
    command = lab_command("run", "cupid-fashion", *set_flags(TOY), "--json")
    return [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]


@pytest.mark.slow(in_ci=True)
def test_two_command_lines_and_the_app_share_a_new_store_and_train_each_model_once():
    server, lines = Server(), command_lines(2)
    try:
        server.visit()
        store = Store()
        queued = submit(store, toy_spec())
        ids = [queued, *(json.loads(line.communicate()[0])["id"] for line in lines)]
        eventually(lambda: not store.runs.get(queued).active)
        server.visit()
    finally:
        server.kill()
    results = store.runs.several(ids)
    assert [(each.status, each.metrics) for each in results] == [("done", results[0].metrics)] * 3
    assert sum("original" not in each.provenance["reused"] for each in results) == 1
    assert not list(damaged_runs(store, contents=True))


def test_a_run_goes_through_while_the_caches_are_cleared_again_and_again(store, tmp_path):
    source = tarred(tmp_path / "photos.tar.gz", coloured_classes(["red", "green"]))
    spec = {"data": {"source": str(source), "image_size": 8}, "forget": {"classes": ["red"]}, "recipe": {"epochs": 2}}
    with ThreadPoolExecutor(1) as pool:
        running, spared = pool.submit(run, spec, {"method.steps": 2}), set()
        eventually(lambda: running.done() or store.runs.running_since())
        while not running.done():
            spared.update(name.split("-")[0] for name in clear_caches(Store()).in_use)
            time.sleep(0.02)
    assert running.result().status == "done" and {"tar", "images", "training"} <= spared
