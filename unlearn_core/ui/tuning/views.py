"""Looking at a study's trials, picking one, and going on with the study. A view puts its menus in `side`."""

from functools import partial

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from unlearn_core.errors import InputError
from unlearn_core.plots.figures import tuning as figures
from unlearn_core.plots.tuning import outcomes, settings, tables
from unlearn_core.plots.tuning.view import Study
from unlearn_core.runs.tune.planning import finer_grid
from unlearn_core.runs.tune.resume import trial_spec
from unlearn_core.spec.plugin_loading import load_plugins
from unlearn_core.spec.tuning.table import MOST_TRIALS, TuneSpec
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import own_code, parts, run_views
from unlearn_core.ui.common.launching import submit
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_page_of
from unlearn_core.worker.client import resubmit


def go_on(run: Result) -> None:
    """Offer to continue a study that has ended, in whatever way."""
    if run.active or run.parent or rights.is_visitor():
        return
    tune, trials = TuneSpec.parse(run.spec["tune"]), None
    if run.status != "done":
        pressed = st.button("Resume", type="primary", icon=":material/play_arrow:")
    elif tune.search == "grid":
        trials = finer_grid(tune)
        pressed = bool(
            trials and trials <= MOST_TRIALS and st.button(f"Refine to {trials:,} points", icon=":material/add:")
        )
    elif tune.search == "list" or (done := tune.trials) >= MOST_TRIALS:
        return
    else:
        with st.popover("Extend", icon=":material/add:"):
            trials = st.number_input(
                "Trials in all", done + 1, MOST_TRIALS, min(2 * done, MOST_TRIALS), key=f"more/{run.id}/{done}"
            )
            pressed = st.button("Run them", type="primary")
    if pressed:
        load_plugins(own_code.plugins())
        state.set_open_run(resubmit(state.store(), run, trials, own_code.plugins()))
        st.session_state.pop("cancelling", None)
        st.rerun()


def front(study: Study, side: DeltaGenerator) -> None:
    with side:
        x, y = (_measure(study, *each) for each in zip(("Across", "Up"), study.front_axes, strict=True))
    st.caption(f"{figures.FRONT} Click one to select it.")
    _chart(study, outcomes.front(study, x, y, st.session_state.get(_picked(study))), "study-front")


def history(study: Study, side: DeltaGenerator) -> None:
    with side:
        key = _measure(study)
    st.caption(figures.HISTORY)
    _chart(study, outcomes.history(study, key), "study-history")


def by_setting(study: Study, side: DeltaGenerator) -> None:
    with side:
        key = _measure(study)
    parts.section("One setting at a time")
    st.caption(figures.SLICES)
    _chart(study, settings.slices(study, key), "study-slices")
    parts.section("All settings at once")
    st.caption(figures.PARALLEL)
    _chart(study, settings.parallel_coordinates(study, key), "study-parallel")
    run_views.panels([figures.importances(study)])


def heatmap(study: Study, side: DeltaGenerator) -> None:
    if len(study.titles) < 2:
        st.info("This study varies one setting, which the Settings view shows. A heatmap takes two.")
        return
    with side:
        key = _measure(study)
        names = study.by_importance(key)
        x = st.selectbox("Across", names, 0, study.titles.__getitem__, f"across/{study.run.id}")
        y = st.selectbox("Up", [name for name in names if name != x], 0, study.titles.__getitem__, f"up/{study.run.id}")
    st.caption(figures.HEATMAP)
    _chart(study, settings.heatmap(study, x, y, key), "study-heatmap")


def every_trial(study: Study, side: DeltaGenerator) -> None:
    column = st.column_config.NumberColumn
    formats = {
        each.label: column(format="percent" if each.is_share else f"%{each.form}") for each in study.measures.values()
    }
    formats |= {
        title: column(format="percent" if study.is_percent(name) else "%g")
        for name, title in study.titles.items()
        if study.is_number(name)
    }
    st.dataframe(tables.trials_table(study), hide_index=True, column_config=formats)


def selected_trial(study: Study) -> None:
    """It follows the choice until the user picks another."""
    trials, kept = {trial.number: trial for trial in study.trials}, _picked(study)
    number = st.session_state.get(kept) or (study.chosen or study.trials[0]).number
    key = f"trial menu/{study.run.id}/{number}"

    def keep() -> None:
        st.session_state[kept] = st.session_state[key]

    with st.container(border=True):
        st.selectbox("Trial", list(trials), list(trials).index(number), key=key, on_change=keep)
        trial = trials[number]
        ending = f"{trial.state.capitalize()}. {trial.reason}" * (trial.state != "complete")
        st.caption(plain(f"{study.settings_text(trial.settings)}. {ending}"))
        try:
            load_plugins(own_code.plugins())
            spec = trial_spec(study.run, number, state.store())
        except InputError as error:
            st.caption(worded(error))
        else:
            if st.button("Open as a full run", icon=":material/play_arrow:", help="Runs it again, on test data."):
                run = state.store().runs.get(submit(spec))
                parts.go_to(home_page_of(run), run.id)
            name = f"{study.run.id}-trial-{number}.toml"
            st.download_button("Export its spec", spec.to_toml(), name, icon=":material/download:", on_click="ignore")


def _picked(study: Study) -> str:
    return f"picked trial/{study.run.id}"


def _measure(study: Study, label: str = "Measure", start: str | None = None) -> str:
    keys = [key for key in study.measures if study.with_figures(key)]
    start = start or study.main_measure
    index = keys.index(start) if start in keys else 0
    return st.selectbox(label, keys, index, lambda key: study.measures[key].label, f"{label}/{study.run.id}/{start}")


def _chart(study: Study, figure: go.Figure, key: str) -> None:
    parts.chart(figure, key, on_select=partial(_pick, key, _picked(study)), selection_mode="points")


def _pick(chart: str, kept: str) -> None:
    for point in st.session_state[chart].selection.points:
        if "customdata" in point:
            st.session_state[kept] = int(point["customdata"][0])
