from string import ascii_uppercase

import pandas as pd
import streamlit as st

from unlearn_core.plots import side_by_side
from unlearn_core.spec.modalities import reason_of
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import gallery
from unlearn_core.ui.common.run_list import BESIDE
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_page_of
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace import memory
from unlearn_core.ui.workspace.binding import bound

ensure_shell()

MOST, LISTED, SHOWN = 6, 300, 20

parts.heading(
    "Side by side", "What differs between runs: their settings, their measures, their curves and their answers."
)
store = state.store().runs
if added := st.query_params.pop("add", None):
    memory.remember(BESIDE, list(dict.fromkeys([*memory.recalled(BESIDE, []), added])))
ticked = memory.recalled(BESIDE, [])
offered = {
    run.id: run
    for run in (*store.newest(LISTED), *store.several(ticked))
    if run.kind == "unlearn" and "unlearned" in run.metrics
}
chosen = [run_id for run_id in ticked if run_id in offered][-MOST:]
st.multiselect(
    "Runs",
    offered,
    chosen,
    lambda run_id: f"{offered[run_id].name} · {run_id}",
    max_selections=MOST,
    **bound(BESIDE, chosen, lambda ids: memory.remember(BESIDE, ids)),
)
if len(chosen) < 2:
    st.info("Choose two or more runs that forgot something, here or on Runs.")
    if len(offered) < 2:
        parts.link("forget", "Launch a run")
    st.stop()
runs = dict(zip(ascii_uppercase, map(store.get, chosen), strict=False))
if len({run.modality for run in runs.values()}) > 1:
    st.info("Classifiers and language models have different measures. Choose runs of one kind.")
    st.stop()
if len({reason_of(run.spec) for run in runs.values()}) > 1:
    st.info("Erasing, removing bad data and removing a shortcut have different measures. Choose runs of one kind.")
    st.stop()
for letter, run in runs.items():
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{letter}: {plain(run.name)}**  \n:gray[:small[{plain(run.summary.get('outcome', ''))}]]",
            width="stretch",
        )
        parts.link(home_page_of(run), "Open", run)

parts.section("What differs in their settings")
if (settings := side_by_side.settings_table(runs)).empty:
    st.caption("Nothing.")
else:
    st.table(settings.map(plain), border="horizontal", hide_index=True)

parts.section("Their measures")
base = side_by_side.with_the_band(runs)
st.caption(f"The original{' and the green band of retrained models are' if runs[base].references else ' is'} {base}'s.")


def problem_of(run: Result) -> list[object]:
    return [
        run.current_spec.get(key) for key in ("seed", "request_seed", "data", "model", "recipe", "forget", "language")
    ]


if others := [letter for letter, run in runs.items() if problem_of(run) != problem_of(runs[base])]:
    st.warning(f"The original or the request of {', '.join(others)} differs from {base}'s, so that target may not fit.")
parts.chart(side_by_side.measures(runs), "measures")
parts.section("Their curves")
parts.chart(side_by_side.curves(runs), "curves")

parts.section("Where they disagree")
files, first = {letter: store.files(run.id) for letter, run in runs.items()}, runs["A"]
if first.modality == "language":
    tables = {letter: each.read_table("answers").query("role == 'unlearned'") for letter, each in files.items()}
    said = pd.concat(
        {
            letter: table.drop_duplicates("question").set_index("question")["generated"]
            for letter, table in tables.items()
        },
        axis=1,
    ).dropna()
    apart = said[said.nunique(axis=1) > 1]
    st.caption(f"Their answers differ on {len(apart):,} of the {len(said):,} questions that all were asked.")
    st.dataframe(apart.rename_axis("Question"))
elif not all(each.has("sample_predictions") for each in files.values()):
    st.caption("A run from an earlier release kept no answers by sample. Repeat it to see them.")
elif len({run.provenance["inputs_digest"] for run in runs.values()}) > 1:
    st.caption("These runs are on different samples.")
else:
    said = side_by_side.answers(
        {letter: each.read_table("sample_predictions") for letter, each in files.items()},
        {letter: run.provenance["classes"] for letter, run in runs.items()},
    )
    said["right"] = said[list(runs)].eq(said["class"], axis=0).mean(axis=1)
    is_forgotten = said["id"].isin(files["A"].read_table("forgotten")["id"])
    for title, part in (("forgotten", said[is_forgotten]), ("test", said[~is_forgotten])):
        apart = part[part[list(runs)].nunique(axis=1) > 1].sort_values("right", ascending=False, kind="stable")
        st.caption(
            f"On {len(apart):,} of {len(part):,} {title} samples. Under each is the share of the runs that are right."
        )
        says = ["\n".join(f"{letter}: {row[letter]}" for letter in runs) for _, row in apart.head(SHOWN).iterrows()]
        gallery(first, apart.head(SHOWN).assign(says=says), "right", ".0%", SHOWN, title)
