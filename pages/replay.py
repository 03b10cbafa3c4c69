import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.plots.figures.scene import DATA_MOVED
from unlearn_core.plots.landscape_views import between_models, common_stride
from unlearn_core.plots.replay import at_step, lost_at, with_position
from unlearn_core.plots.traces import curves
from unlearn_core.spec.inspections import Surface
from unlearn_core.stages import Arrays
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.gallery import gallery
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading("Replay", "Move through the forgetting step by step, and see when each sample is lost.")
run, files = parts.require_run("movement", "This run looked inside the original, and forgot nothing.")
if not files.has("replay"):
    st.info("This run is from an earlier release, which kept no answers along the way.")
    parts.link("forget", "Repeat it", draft="run")
    st.stop()
replay = parts.kept(run, "replay", lambda: files.read_table("replay"))
steps = replay["step"].unique().tolist()
if len(steps) < 2:
    st.info("This run took no step, so there is nothing to replay.")
    st.stop()
step = st.select_slider("Step", steps, steps[0], key=f"step/{run.id}", persist_state="session")

of_curves, of_landscape = st.columns([2, 3], gap="medium")
with of_curves:
    parts.chart(at_step(curves(run.traces, "accuracy", 380), step), "accuracy")

if (source := preview_of_run(run)) is None or (rows := source.data.rows_of(replay["id"])) is None:
    st.info(DATA_MOVED)
else:
    said = np.array(run.provenance["classes"])[replay["predicted"]]
    is_right = pd.Series(said == np.array(source.data.classes)[source.data.labels[rows]])
    lost = lost_at(replay, is_right)
    says = [f"{'✓' if right else '✗'} {name}" for right, name in zip(is_right, said, strict=True)]
    now = (
        replay.assign(says=says, right=is_right, lost=replay["id"].map(lost)).query("step == @step").sort_values("lost")
    )
    for is_forgotten, title in ((True, "Forgotten samples"), (False, "Retained samples, held out")):
        if len(part := now[now["forgotten"] == is_forgotten]):
            advice = "The answer at this step, and the true class's probability. In the order in which they are lost."
            parts.section(f"{title}: {part['right'].sum()} of {len(part)} right", advice)
            gallery(run, part, "probability", ".0%", len(part), title)

with of_landscape:
    layout = between_models(Surface(view="models"), files, as_slices=False)

    def draw(found: list[Arrays]) -> None:
        figure = with_position(layout.drawn(found, log=True)[0], files.read_table("trail"), step)
        parts.chart(figure.update_layout(height=380, showlegend=False, margin_t=32), "landscape")
        st.caption("The weights go from the original, in grey, to the unlearned model. Green is a retrained one.")

    if files.has("trail") and (run.is_repair or run.metrics["original"]["retain_train_accuracy"] is not None):
        work_out(run, layout.asked(as_slices=False), common_stride, draw)
    else:
        st.caption("A landscape needs retained data, and this run's data holds only what was forgotten.")
