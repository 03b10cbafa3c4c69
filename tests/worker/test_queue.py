"""Real supervisors and workers, in processes of their own."""

import time

import psutil
import pytest

from tests.support import ENDLESS, eventually, submit, toy_spec
from unlearn_core.worker.client import device_report, is_serving, warm_worker
from unlearn_core.worker.supervisor import POLL_SECONDS


def ending(store, run_id):
    eventually(lambda: not store.runs.get(run_id).active)
    return store.runs.get(run_id).status


def training_process(store, run_id):
    eventually(lambda: (progress := store.runs.get(run_id).progress) and progress.label.startswith("Training"))
    return psutil.Process(store.runs.work()[0].process[0])


def test_one_warm_worker_serves_the_queue_through_cancels_and_failures(store):
    endless, waiting = (submit(store, toy_spec(ENDLESS)) for _ in range(2))
    failing, good = submit(store, toy_spec({"recipe.learning_rate": 1e30})), submit(store, toy_spec())
    worker = training_process(store, endless)
    store.runs.cancel(waiting)
    store.runs.cancel(endless)
    assert [ending(store, run) for run in (endless, waiting, failing, good)] == ["cancelled"] * 2 + ["failed", "done"]
    assert worker in psutil.Process(store.note("supervisor")["pid"]).children(recursive=True)
    assert device_report(store).name == store.runs.get(good).provenance["device"]


@pytest.mark.slow(in_ci=True)
def test_a_dead_worker_is_replaced_and_a_deaf_one_is_killed(store):
    killed, deaf = (submit(store, toy_spec(ENDLESS)) for _ in range(2))
    training_process(store, killed).kill()
    assert ending(store, killed) == "interrupted"
    training_process(store, deaf).suspend()
    store.runs.cancel(deaf)
    assert ending(store, deaf) == "cancelled"


@pytest.mark.slow(in_ci=True)
def test_queued_work_outlives_its_supervisor(store):
    first, second = submit(store, toy_spec(ENDLESS)), submit(store, toy_spec())
    training_process(store, first)
    psutil.Process(store.note("supervisor")["pid"]).kill()
    eventually(lambda: not is_serving(store))
    store.runs.cancel(first)  # nothing else asks for a supervisor, so the worker has to
    assert [ending(store, first), ending(store, second)] == ["cancelled", "done"]


@pytest.mark.slow(in_ci=True)
def test_a_changed_environment_gets_a_new_worker(store, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    warm_worker(store)
    old = eventually(lambda: store.note("supervisor"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    enqueue = store.runs.enqueue
    # The old supervisor gets every chance to see the run before `submit` returns.
    monkeypatch.setattr(store.runs, "enqueue", lambda *given: (enqueue(*given), time.sleep(5 * POLL_SECONDS))[0])
    run_id = submit(store, toy_spec({"device": "cpu"}))
    assert ending(store, run_id) == "done"
    assert store.runs.get(run_id).provenance["device"] == "CPU (1 thread)"
    assert store.note("supervisor")["pid"] != old["pid"]
