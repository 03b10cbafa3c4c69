import numpy as np

from tests.heads import write_table
from tests.support import TOY_HEADS


def test_the_source_free_and_certified_screens(new_screen, built, tmp_path):
    scaling, stream, removal = (
        built(preset, TOY_HEADS[preset]) for preset in ("certified-scaling", "certified-stream", "source-free-fashion")
    )
    screen = new_screen("source_free")
    assert screen.metric("Distance to retraining") == f"{removal.summary['distance_ratio']:.2f}"
    screen.sees("stopped with hindsight")
    screen.pick("The paper's bound")
    screen.sees("Measured gradient norm")
    screen.pick("Sweeps")
    screen.sees("This run has no sweeps")

    screen.unfold("Change the data or the settings")
    screen.fill("Penalty λ", 0)
    screen.sees("set it above 0")
    screen.pick("Only my weights and the forget set")
    table = write_table(tmp_path / "forget.csv", rows=30)
    table.assign(label=table["label"].str[-1]).to_csv(tmp_path / "forget.csv", index=False)
    np.save(tmp_path / "head.npy", np.eye(3, 5))
    screen.upload("source_free-weights", tmp_path / "head.npy")
    screen.upload("data-source", tmp_path / "forget.csv")
    screen.fill("Rows trained on", 400)
    screen.launch()
    screen.finish()
    screen.sees("nothing can be compared with retraining")
    screen.sees("The weights moved by")

    screen.visit("Certified")
    assert screen.metric("Measured, off by") == f"{scaling.summary['trade_off_gap']:.3f}"
    assert "3.15" in screen.metric("As (ε, δ)")
    screen.fill("ε", 0.8)
    assert "3.39" in screen.metric("As (ε, δ)")
    screen.sees(f"{scaling.summary['slopes']['gaussian'][0]:.2f} (paper: ")
    screen.pick("On the deleted rows")
    screen.sees("UED is the mean")
    screen.pick("A stream of requests")
    screen.sees(f"8 of {stream.summary['requests']}")
    screen.sees_charts(2)

    for title, words in {
        "Compare": "on a linear head",
        "Runs": "8 certified deletions",
        "Home": "Explore this run",
    }.items():
        screen.visit(title)
        screen.sees(words)
