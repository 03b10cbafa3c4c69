"""The views of a continual run."""

import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.evaluation.continual.scores import ACCURACIES
from unlearn_core.plots.continual import accuracy, attacks, tables
from unlearn_core.plots.figures import continual as figures
from unlearn_core.plots.images import sheet
from unlearn_core.spec.continual import EVASIONS, NORMS, STREAM_MEASURES
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts, run_views
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.status import POLL_SECONDS
from unlearn_core.ui.workspace import drafts

_PICTURE_ROWS, _PICTURE_COLUMNS = 10, 8


def task_by_task(run: Result, files: Folder) -> None:
    """While the run works, the stream that is being learnt. Afterwards, any variant's mean."""
    parts.section("Task by task")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_live = run.active or "measures" not in run.summary
        name = "" if is_live else _variant(run, list(run.summary["measures"]), "matrix", width=180)
        key = st.selectbox("Accuracy", ACCURACIES, format_func=STREAM_MEASURES.__getitem__, key="stream accuracy")

    @st.fragment(run_every=POLL_SECONDS if run.active else None)
    @reporting()
    def draw() -> None:
        if is_live and not files.has("latest"):
            st.caption("It fills in after each task." if run.active else "This run ended before its first task did.")
            return
        cells = files.read_table("latest" if is_live else "accuracy")
        shown = f"Learning: **{cells['variant'][0]}**, seed {cells['seed'][0] + 1}." if is_live else "Mean over seeds."
        st.caption(f"{shown} {figures.MATRIX}")
        parts.chart(accuracy.matrix(run, cells if is_live else cells[cells["variant"] == name], key), "matrix")

    draw()


def modules(run: Result, files: Folder) -> None:
    if calibrated := figures.with_module(run, "calibration"):
        run_views.panels(figures.offsets(state.scene(run), _variant(run, calibrated, "offsets", "With AFLC")))
    else:
        st.info("No variant of this run has AFLC. Add one such as er+at+aflc to see its offsets.")
    if not (selective := figures.with_module(run, "selection")):
        st.info("No variant of this run has RAER. Add one such as er+at+raer to see what it admits.")
        return
    name = _variant(run, selective, "selection", "With RAER")
    for column, panel in zip(st.columns(2, gap="large"), figures.selection(state.scene(run), name), strict=True):
        with column:
            run_views.panels([panel])
    _kept_and_refused(run, files.read_table(f"judged-{name}"))


def under_attack(run: Result, files: Folder) -> None:
    parts.section("An image beside its attacked copy")
    name = _variant(run, list(run.summary["measures"]), "pictures")
    st.caption(
        f"With the model's answer to each, under {tables.attack_words(run)}. The change is stretched to be seen. An "
        "image that is wrong already is left as it is."
    )
    parts.chart(attacks.attacked_copies(run, files.read_arrays(f"attacked-{name}")), "attacked")
    strength, gradients = st.columns(2, gap="large")
    with strength:
        picture = st.container()
        with st.container(horizontal=True, gap="large"):
            attack = st.radio("Attack", list(EVASIONS)[:2], 0, EVASIONS.__getitem__, horizontal=True)
            own = list(NORMS).index(run.summary["attack"]["norm"])
            norm = st.radio("Norm", list(NORMS), own, NORMS.__getitem__, horizontal=True)
        with picture:
            run_views.panels(figures.strengths(state.scene(run), attack, norm))
    with gradients:
        run_views.panels(figures.cosines(state.scene(run)))


def bridge(run: Result, files: Folder) -> None:
    parts.section("Forget on purpose")
    st.caption(
        "A variant's model, from its first seed, can be the original of an unlearning run. Its memory is purged of "
        "the request, and the retrained models learn the same stream without it."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = _variant(run, list(run.summary["measures"]), "bridge", "Model")
        if st.button("Make it forget", icon=":material/ink_eraser:"):
            drafts.replace({"model": {"run": run.id, "variant": name}})
            parts.go_to("setup", run.id)
        parts.weights_button("Its weights", files, f"{run.id}-{name}", name)


def _variant(run: Result, names: list[str], place: str, label: str = "Variant", width: int = 260) -> str:
    last = [name for name in names if name in run.summary["variants"]][-1]
    return st.selectbox(label, names, names.index(last), key=f"variant/{run.id}/{place}", width=width)


def _kept_and_refused(run: Result, judged: pd.DataFrame) -> None:
    parts.section("Kept and refused")
    if (source := preview_of_run(run)) is None or source.data.rows_of(judged["id"]) is None:
        st.info("The images cannot be shown: their files have moved or changed since this run.")
        return
    labels = [label for task in run.summary["tasks"] for label in task]
    shown = labels[:: -(-len(labels) // _PICTURE_ROWS)]
    refused = judged[judged["k"] >= run.spec["continual"]["threshold"]].sort_values("k", ascending=False, kind="stable")
    ids = pd.Index(source.data.ids)

    def pictures(chosen: pd.DataFrame) -> list[np.ndarray]:
        of_class = (chosen["id"][chosen["label"] == label][:_PICTURE_COLUMNS] for label in shown)
        return [source.pictures(ids.get_indexer(pd.Index(each)).astype(np.int64)) for each in of_class]

    blocks = {"In the memory at the end": pictures(judged[judged["stored"]]), "Refused": pictures(refused)}
    if blocks := {title: rows for title, rows in blocks.items() if any(map(len, rows))}:
        st.caption("The refused ones are those with the highest k. A short row has no more to show.")
        parts.chart(sheet(blocks, [run.provenance["classes"][label] for label in shown]), "kept")
    else:
        st.info("There are none to show: nothing was refused, and nothing stored.")
