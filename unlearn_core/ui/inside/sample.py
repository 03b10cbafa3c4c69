"""One sample of a run in one panel: what it is, how sharp, and what each model makes of it."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from unlearn_core.data.dataset import Rows
from unlearn_core.data.sources import Source
from unlearn_core.evaluation.attack_scores import column
from unlearn_core.plots import attribution
from unlearn_core.plots.figures.scene import DATA_MOVED
from unlearn_core.spec.inspections import ROLES, Attribution, Role
from unlearn_core.stages import Arrays
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import own_code, parts
from unlearn_core.ui.common.datasets import preview_of_run
from unlearn_core.ui.common.gallery import pictures, rows_table
from unlearn_core.ui.common.reporting import reporting
from unlearn_core.ui.common.text import plain


@st.dialog("One sample", width="large")
@reporting()
def sample_panel(run: Result, sample: str) -> None:
    source, files = preview_of_run(run), state.store().runs.files(run.id)
    if source is None or (rows := source.data.rows_of([sample])) is None:
        st.info(DATA_MOVED)
        return
    data, roles = source.data, [role for role in ROLES if files.has(role)]
    name = data.classes[data.labels[rows[0]]]
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        if data.are_images:
            pictures(source, rows, side=112)
        st.markdown(f"**{plain(sample)}**, of the class **{plain(name)}**  \n{_standing(files, sample)}")
    if not data.are_images:
        st.dataframe(rows_table(data, rows), hide_index=True)

    found = _attributions(run, Attribution(method="Integrated Gradients", roles=roles, ids=[sample]))
    answers = np.array(run.provenance["classes"])[found["predicted"]] if found else None
    said = {} if answers is None else {"Says": answers[0]}
    table = pd.DataFrame({"Model": [role.capitalize() for role in roles], **said, **_attack(files, sample, roles)})
    st.table(table.map(plain), border="horizontal", hide_index=True)
    if "Attack score" in table:
        st.caption(
            "The attack scores the true class's log-odds. A model that never saw a sample puts it above half of the "
            "unseen samples, on average."
        )
    if answers is None:
        st.info("This model is too large for a classroom, so its answers and attributions are not worked out.")
    else:
        parts.chart(_figure(source, rows, found, roles, name, answers), "sample")


def _standing(files: Folder, sample: str) -> str:
    samples = files.read_table("samples")
    own = samples[samples["id"] == sample]
    if own.empty:
        return "It was not to be forgotten. Sharpness is measured only on forgotten samples."
    if "sharpness" not in samples:
        return "It was to be forgotten. This run's method does not measure sharpness."
    sharpness, side = own["sharpness"].iloc[0], "causal" if own["causal"].iloc[0] else "bias"
    rank = f"{(samples['sharpness'] > sharpness).sum() + 1:,} of {len(samples):,}"
    return f"It was to be forgotten. Its sharpness is {sharpness:.1e}, which ranks {rank}, in the {side} set."


def _attack(files: Folder, sample: str, roles: list[Role]) -> dict[str, list[str]]:
    """Empty for a sample that the attack does not score."""
    scores = files.read_table("scores") if files.has("scores") else pd.DataFrame({"id": []})
    if (own := scores[scores["id"] == sample]).empty:
        return {}
    unseen = scores[~scores["member"] & (scores["stratum"] == own["stratum"].iloc[0]) & (scores["id"] != sample)]
    values = {key: own[key].iloc[0] for key in (column("loss", (role, int(role == "retrained"))) for role in roles)}
    return {
        "Attack score": [f"{value:.1f}" for value in values.values()],
        "Above unseen samples": [
            f"{(unseen[key] < value).mean():.0%}" if len(unseen) else "n/a" for key, value in values.items()
        ],
    }


def _attributions(run: Result, asked: Attribution) -> Arrays:
    folder = state.store().runs.derived(run.id)
    while (found := folder.read_if_sound(asked.file_name())).get("done", 0) < 1:
        if not rights.is_allowed({key: run.spec[key] for key in ("data", "model")}):
            return {}
        with st.spinner("Asking the models…"):
            own_code.advance(run, asked)
    return found


def _figure(source: Source, rows: Rows, found: Arrays, roles: list[Role], name: str, answers: np.ndarray) -> go.Figure:
    if source.data.features:
        return attribution.feature_bars(found["maps"], roles, source.data.features)
    if source.data.are_images:
        return attribution.heat_row(source.pictures(rows)[0], found["maps"][0], roles)
    return attribution.token_sheet(attribution.text_in(found["tokens"]), found["maps"], roles, [name], answers)
