import sys
import tomllib

import psutil
from playwright.sync_api import expect
from safetensors.numpy import load_file

from tests.runs.test_full_size import assert_the_demonstration_makes_its_point
from tests.support import TOY
from unlearn_core import run
from unlearn_core.paths import APP_ROOT

SCREENS = ("Sharpness", "Pathways", "Landscape", "Attribution", "Compare", "Audit", "Runs")


def test_from_an_empty_store_through_every_screen(new_tab, store):
    tab = new_tab()
    tab.sees("Runs on")
    for title in SCREENS:
        tab.visit(title)
        expect(tab.main.get_by_role("button", name="Run the demonstration")).to_be_visible()
    for title in ("Setup", "Forget", "Trade-offs"):
        tab.visit(title)
        tab.sees("Estimated cost")

    tab.visit("Home")
    run_id = tab.launch("Run the demonstration")
    tab.sees_status("running")
    tab.page.reload()
    tab.sees_status("done")
    result = store.runs.get(run_id)
    assert_the_demonstration_makes_its_point(result)
    tab.sees(f"on {result.summary['original_accuracy_conflicting']:.0%} of the others")
    tab.sees("The target is the green band")

    tab.visit("Setup")
    tab.sees_charts(2)

    tab.visit("Sharpness")
    expect(tab.metric("Causal set")).to_have_text("75")
    expect(tab.metric("Purity")).to_have_text(f"{result.summary['causal_purity']:.0%}")
    tab.main.get_by_role("slider").press("ArrowRight")
    expect(tab.metric("Causal set")).to_have_text("90")
    tab.toggle("True group")
    tab.sees("Conflicting (15)")
    tab.drag_across("histogram", 0.8, 0.99)
    tab.sees("samples from")
    expect(tab.main.get_by_test_id("stImageCaption").first).to_contain_text("conflicting")
    tab.press("Clear the selection")
    tab.sees("The flattest")
    tab.press("Forget with this share")
    expect(tab.field("Causal share of the samples")).to_have_value("0.06")
    tab.sees_charts(2)

    tab.visit("Pathways")
    tab.click_in_chart(tab.chart("layers").locator(".trace .point").nth(3))
    tab.sees("By channel, in conv2.weight")
    tab.settle()
    tab.click_in_chart(tab.chart("channels").locator(".trace .point").nth(5))
    tab.sees("Single weights, in channel 5")
    tab.main.get_by_role("slider").press("End")
    tab.sees("144 of its 144 weights")
    tab.toggle("Movement")
    tab.sees("Mean absolute change")

    tab.visit("Compare")
    expect(tab.metric("Accuracy on retained")).to_have_text(f"{result.metrics['unlearned']['retain_accuracy']:.1%}")
    tab.sees_charts(3)
    with tab.page.expect_download() as download:
        tab.press("Unlearned weights")
    assert load_file(download.value.path())["output.weight"].shape == (6, 64)
    with tab.page.expect_download() as download:
        tab.press("Spec")
    assert tomllib.loads(download.value.path().read_text(encoding="utf-8")) == result.spec


def test_an_estimate_shows_its_error_and_the_server_loads_no_torch(server, new_tab):
    result = run("cupid-fashion", {**TOY, "method.sharpness": "first-order"})
    tab = new_tab(f"sharpness?run={result.id}")
    tab.sees(f"at worst by {result.summary['sharpness_worst_error']:.1%}")
    tab.visit("Compare")
    tab.main.get_by_role("tab", name="Table and definitions").click()
    tab.sees("Retrained range")
    if psutil.LINUX:
        assert not any("libtorch" in each.path for each in psutil.Process(server.process.pid).memory_maps())


def test_either_way_of_starting_listens_on_loopback_alone(server, new_tab):
    plain = [sys.executable, "-m", "streamlit", "run", APP_ROOT / "app.py", f"--server.port={server.port}"]
    for command in (None, [*plain, "--server.headless=true"]):
        server.stop()
        server.start(command)
        new_tab("setup").sees("Read as built-in images")
        connections = psutil.Process(server.process.pid).net_connections()
        assert {end.ip for c in connections for end in (c.laddr, c.raddr) if end} == {"127.0.0.1"}
