from typing import get_args

import numpy as np
import pandas as pd
import streamlit as st

from unlearn_core.data import fashion
from unlearn_core.plots import attribution
from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.inspections import ROLES, Attribution, AttributionMethod
from unlearn_core.spec.modalities import reason_of
from unlearn_core.spec.model import FLAT_ARCHITECTURES
from unlearn_core.stages import Arrays
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.gallery import follow_menu
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

SHOWN, AVERAGED = 8, 48
EXPLANATIONS = {
    "Integrated Gradients": "The values add up to the change in the class's log-odds, from the mean colour or row.",
    "Grad-CAM": "Grad-CAM is taken at the last layer that is still a map, and keeps its sign.",
    "Occlusion": "Each value is how far the class's log-odds fall when a patch or a feature is replaced by the mean.",
}

parts.heading(
    "Attribution",
    "What in a sample speaks for its true class, to each model. If the unlearned model still looks where the original "
    "does, it has changed its answer and kept its reasons.",
)
run, files = parts.require_run("samples", "This run has no samples.")
source = preview_of_run(run)
splits = files.read_table("splits")
if source is None or source.data.rows_of(splits["id"]) is None:
    st.info("The data has moved or changed since this run, so its samples cannot be shown. Repeat the run.")
    st.stop()
data, pictures, classes = source.data, source.pictures, run.provenance["classes"]
roles = [role for role in ROLES if files.has(role)]
held_out, forgotten = (
    pd.Index(data.ids).get_indexer(pd.Index(ids))
    for ids in (splits["id"][splits["split"] == "test"], files.read_table("samples")["id"])
)
names = np.array(data.classes)[data.labels]
pools = {"The forgotten training samples": forgotten}
pools |= {f"Test samples of {name}": held_out[names[held_out] == name] for name in np.unique(names[held_out])}
if reason_of(run.spec) == "shortcut":  # its samples are all the training data
    pools = {"Test samples": held_out, **dict(list(pools.items())[1:])}
usual = next((f"Test samples of {name}" for name in run.summary["forget_classes"]), None)

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    has_maps = data.are_images and run.spec["model"]["architecture"] not in FLAT_ARCHITECTURES
    methods = [name for name in get_args(AttributionMethod) if has_maps or name != "Grad-CAM"]
    method = st.segmented_control("Method", methods, default=methods[0], required=True)
    pool = pools[
        st.selectbox(
            "Samples", list(pools), list(pools).index(usual) if usual in pools else 0, key=f"pool/{run.id}", width=320
        )
    ]
    draw_number = st.number_input("Draw", 1, 999, help="Another number draws other samples.", width=130)
groups = np.full(len(names), "all") if data.groups is None else data.groups
shuffled = data.groups_in_turn(np.random.default_rng(draw_number).permutation(pool))
has_masks = run.spec["data"]["source"] in BUILT_IN_SOURCES
rows = shuffled[: AVERAGED if has_masks or data.features else SHOWN]


def known(found: list[Arrays]) -> int | None:
    """The pictures come as they are done, and the means once all are."""
    count = int((found[0]["predicted"][:, -1] >= 0).sum()) if found[0] else 0
    return count if count == len(rows) else min(count, 0 if data.features else SHOWN) or None


def draw(found: list[Arrays]) -> None:
    count, maps = known(found) or 0, found[0]["maps"]
    if data.features:
        parts.chart(attribution.feature_bars(maps, roles, data.features), "features")
        st.caption(f"The mean over {len(rows)} rows. {EXPLANATIONS[method]}")
        return
    shown = rows[: min(count, SHOWN)]
    headings = (names if data.groups is None else groups)[shown].tolist()
    answers = np.array(classes)[found[0]["predicted"][: len(shown)]]
    if not data.are_images:
        tokens = attribution.text_in(found[0]["tokens"])[: len(shown)]
        parts.chart(
            attribution.token_sheet(tokens, maps[: len(shown)], roles, names[shown].tolist(), answers), "tokens"
        )
        follow_menu(data.ids[shown].tolist(), "tokens")
        st.caption("Each row is one model. A token is switched off by scaling its embedding to zero.")
        return
    parts.chart(attribution.heat_sheet(pictures(shown), maps[: len(shown)], roles, headings, answers), "sheet")
    follow_menu(data.ids[shown].tolist(), "sheet")
    st.caption(f"{EXPLANATIONS[method]} All maps share one colour scale. The class's own bias does not change them.")
    parts.section(
        "The object, or only its background?", "The share of the absolute attribution that lies on the object."
    )
    if not has_masks:
        st.caption("This needs object masks, which only the built-in data has.")
    elif count == len(rows):
        figure = attribution.share_bars(maps, fashion.object_masks(data, rows), roles, groups[rows].tolist())
        picture, words = st.columns([3, 2], gap="large", vertical_alignment="center")
        with picture:
            parts.chart(figure, "shares")
        words.caption(
            f"The mean over {len(rows)} images. What is not on the object is on the background. A model that goes "
            "by the shortcut lies near or below the dashed line. If only the shortcut was forgotten, the unlearned "
            "model's share rises above the original's."
        )


work_out(run, [Attribution(method=method, roles=roles, ids=data.ids[rows].tolist())], known, draw)
if missing := [role for role in ROLES if role not in roles]:
    st.caption(f"This run has no {' or '.join(missing)} model to set beside these{' yet' * run.active}.")
    if not run.active:
        parts.link("forget", "Launch a run")
