"""A real Ray with two nodes on loopback, without its dashboard or usage reports."""

import ipaddress
import json
import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.support import FULL, TOY_STUDY, eventually, figures_of_trials, lab_command, write_files
from unlearn_core import InputError, RunError, run
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.store.home import Store

pytest.importorskip("ray")

# Its second kind of trial waits where it runs, so that there is a task to lose.
PLUGIN = """
import os, time
from pathlib import Path
import torch
from their_helper import GATE
from unlearn_core import method

@method("gated")
def gated(model, forget, rate: float = 0.1, waits: bool = False):
    if waits and Path(GATE).exists():
        Path(GATE).rename(f"{GATE}.{os.getppid()}")
        time.sleep(600)
    optimizer = torch.optim.SGD(model.parameters(), rate, maximize=True)
    for inputs, labels in forget:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
"""


@pytest.fixture
def cluster(monkeypatch):
    """The head takes no work, so either of the nodes that do can be killed."""
    from ray.cluster_utils import Cluster

    from unlearn_core.executors.cluster.pool import AT_USUAL_PRIORITY, kept_to_this_machine

    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
    with kept_to_this_machine(), tempfile.TemporaryDirectory(prefix="ray") as folder:  # its sockets need a short path
        os.environ["UNLEARN_LAB_HOME"] = str(unused := Path(folder) / "the workers' default store")
        os.environ.update(AT_USUAL_PRIORITY, RAY_TMPDIR=folder)
        quick = {"health_check_period_ms": 300, "health_check_failure_threshold": 3, "health_check_initial_delay_ms": 0}
        nodes = Cluster(shutdown_at_exit=False)
        try:
            nodes.add_node(num_cpus=0, include_dashboard=False, _system_config=quick)
            for _ in range(2):
                nodes.add_node(num_cpus=1)
            yield nodes
            assert not unused.exists()
        finally:
            nodes.shutdown()


def start(spec, home, *more):
    file = home.with_suffix(".toml")
    file.write_text(spec.to_toml(), encoding="utf-8")
    variables = {**os.environ, "UNLEARN_LAB_HOME": str(home)}
    return subprocess.Popen(lab_command("run", file, "--json", *more), stdout=subprocess.PIPE, env=variables)


def assert_keeps_to_loopback(parent):
    # Pytest's own process may still be connected to a model hub, after another test.
    for process in {parent, *parent.children(recursive=True)} - {psutil.Process()}:
        try:
            command, connections = " ".join(process.cmdline()), process.net_connections()
        except psutil.Error:
            continue
        assert "dashboard/dashboard.py" not in command
        for end in (end for each in connections for end in (each.laddr, each.raddr) if end and "ray" in command):
            assert ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback, command


@pytest.mark.slow(in_ci=True)
def test_a_list_of_trials_comes_out_the_same_when_a_node_is_killed(cluster, tmp_path, monkeypatch):
    gate, remote = tmp_path / "gate", tmp_path / "remote"
    files = {"plugin.py": PLUGIN.encode(), "their_helper.py": f"GATE = {str(gate)!r}".encode()}
    plugin = write_files(tmp_path / "code", files) / "plugin.py"
    points = [{"rate": rate, "waits": rate == 0.03} for rate in (0.01, 0.02, 0.03, 0.04, 1e30, 0.05)]
    kept = {key: value for key, value in TOY_STUDY.items() if not key.startswith(("method", "tune.space"))}
    overrides = {**kept, "method.name": "gated", "tune.search": "list", "tune.points": points}
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(tmp_path / "local"))
    try:
        local = run("tune-fashion", overrides, plugins=[plugin])
        spec, expected = load_spec(local.spec), figures_of_trials(local)
    finally:
        load_plugins([])

    gate.touch()
    with start(spec, remote, "--ray", cluster.address, "--plugin", plugin) as driver:
        try:
            raylet = int(
                eventually(lambda: driver.poll() is not None or next(tmp_path.glob("gate.*"), None)).suffix[1:]
            )
            assert_keeps_to_loopback(psutil.Process())
            doomed = next(
                node for node in cluster.worker_nodes if node.all_processes["raylet"][0].process.pid == raylet
            )
            cluster.remove_node(doomed, allow_graceful=False)
            found = json.loads(driver.communicate(timeout=300)[0])
        finally:
            driver.kill()
    assert (found["status"], found["summary"]["failed"], found["provenance"]["retried_tasks"] > 0) == ("done", 1, True)
    assert found["provenance"]["reused"] == []
    monkeypatch.setenv("UNLEARN_LAB_HOME", str(remote))
    assert figures_of_trials(Store().runs.get(found["id"])) == pytest.approx(expected)
    for role, figures in local.summary["confirmed"].items():
        assert {**found["summary"]["confirmed"][role], "seconds": 0} == pytest.approx({**figures, "seconds": 0})


def test_references_and_shadow_models_on_a_ray_of_its_own(tmp_path, store):
    overrides = {**FULL, "audit.references": 3, "audit.shadows": 4, "recipe.epochs": 2, "method.learning_rate": 2e-3}
    with start(load_spec("cupid-fashion", overrides), tmp_path / "remote", "--ray", "local") as driver:
        local = run("cupid-fashion", overrides)

        def workers():
            return [each for each in psutil.Process(driver.pid).children(True) if "RayWorker" in each.name()]

        eventually(lambda: driver.poll() is not None or workers())
        assert_keeps_to_loopback(psutil.Process(driver.pid))
        assert {each.nice() for each in workers()} == {psutil.Process().nice()}
        found = json.loads(driver.communicate(timeout=300)[0])
    assert found["provenance"]["on_ray"] == "cpu"
    assert found["references"] == [pytest.approx(each) for each in local.references]
    ours, theirs = (
        each.runs.files(run_id).read_table("scores")
        for each, run_id in ((store, local.id), (Store(tmp_path / "remote"), found["id"]))
    )
    assert ours.filter(like="ulira").notna().any(axis=None)
    pd.testing.assert_frame_equal(ours, theirs)


def test_a_wrong_address_is_refused_and_a_dead_one_is_named(store):
    with pytest.raises(InputError, match="HOST:PORT"):
        run("cupid-fashion", ray="ray://head")
    assert store.runs.newest() == []
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="Check that the cluster is up"):
            run("cupid-fashion", ray=f"127.0.0.1:{unanswered.getsockname()[1]}")
