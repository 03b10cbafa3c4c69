import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import load_file

from tests.browser.test_own_data import finish
from tests.runs.test_own_model import accuracy, their_model, theirs  # noqa: F401 (a fixture)
from tests.support import TOY, write_files
from unlearn_core import run
from unlearn_core.spec.plugin_loading import load_plugins


@pytest.fixture(autouse=True)
def under_ssh(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 22")


def test_upload_a_checkpoint_forget_a_class_and_take_the_weights_home(new_tab, server, theirs, store):  # noqa: F811
    model, test, path, spec = theirs
    torch.save({"model": model.state_dict(), "model_ema": their_model().state_dict()}, path)
    tab = new_tab("setup")
    tab.choose("Data", "My own data")
    tab.fill("Folder, archive or table", spec["data"]["source"])
    tab.toggle("From a checkpoint")
    tab.upload("model-checkpoint", path)
    tab.sees("holds averaged (EMA) weights too")
    tab.choose("Weights?", "plain")
    tab.sees("No run has measured this model yet")
    result, _ = finish(tab, store)
    tab.visit("Compare")
    tab.sees("recipe of the retrained models is only assumed")
    with tab.page.expect_download() as download:
        tab.press("Unlearned weights")
    model.load_state_dict(load_file(download.value.path()), strict=True)
    assert result.metrics["original"]["forget_accuracy"] == 1
    assert accuracy(model, test, [0]) == result.metrics["unlearned"]["forget_accuracy"] < 0.3

    tab.visit("Forget")
    tab.choose("Method", "Unlearned elsewhere")
    download.value.save_as(path.with_name("mine.safetensors"))
    tab.upload("method-checkpoint", path.with_name("mine.safetensors"))
    scored = tab.launch()
    tab.sees_status("done")
    assert store.runs.get(scored).metrics == result.metrics
    for title in ("Home", "Sharpness", "Pathways", "Multiplier", "Compare", "Trade-offs"):
        tab.visit(title)
    tab.main.get_by_text("The open run's own table").click()
    expect(tab.main.get_by_role("columnheader", name="Mean gap")).to_be_visible()
    assert f"ssh -L {server.port}:127.0.0.1:{server.port} " in server.log.read_text(encoding="utf-8")


def test_a_plug_ins_comparison_opens_without_the_plug_in(new_tab, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    code += "from unlearn_core import method\nmethod('idle')(lambda model, forget: 0)"
    path = write_files(tmp_path, {"mine.py": code.encode()}) / "mine.py"
    compared = {"compare.methods": ["idle"], "compare.seeds": 1, "compare.terms": "own"}
    result = run("compare-fashion", {**TOY, **compared}, plugins=[path])
    load_plugins([])
    (tmp_path / "ran").unlink()
    tab = new_tab(f"trade_offs?run={result.id}")
    tab.sees_charts(1)
    tab.toggle("UA, RA, TA and MIA")
    tab.sees("UA is the error")
    tab = new_tab(f"forget?run={result.summary['runs'][0]}")
    tab.sees("To run idle again")
    tab.visit("Compare")
    assert not (tmp_path / "ran").exists()
