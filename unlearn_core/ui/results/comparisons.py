"""Choosing the methods of a comparison, and drawing its front."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import pandas as pd
import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.plots import tables
from unlearn_core.plots.table_text import to_csv, to_latex
from unlearn_core.plots.tables import RETAIN_MARK, marked
from unlearn_core.plots.trade_offs import bands_of, paths, runs_near
from unlearn_core.spec.audit import AuditSpec
from unlearn_core.spec.compare import CompareSpec, Terms
from unlearn_core.spec.loading import lookup
from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.methods import DEFAULT_METHOD, parse_method, registered_methods
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import forms, parts
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.method_form import offered_methods
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_of
from unlearn_core.ui.results import verdict
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.ui.workspace.launchable import method_name

_COLUMNS = 4


def comparison_form() -> None:
    methods = offered_methods()
    parts.request_line()
    draft = drafts.to_launch("compare")
    entries = {parse_method(entry).label(): entry for entry in draft["compare"]["methods"]}
    choices = _choices(entries, methods)

    def tick(label: str, is_ticked: bool) -> None:
        now = {parse_method(entry).label() for entry in drafts.to_launch("compare")["compare"]["methods"]}
        now = now | {label} if is_ticked else now - {label}
        drafts.change({"compare.methods": [entry for each, entry in choices.items() if each in now]})

    columns, height = st.columns(_COLUMNS), -(-len(choices) // _COLUMNS)
    for number, (label, entry) in enumerate(choices.items()):
        settings = registered_methods()[str(entry["name"])]
        fits = "classes" not in settings.needs or bool(lookup(draft, "forget.classes"))
        title, widget = (
            plain(marked(label, "retain" in settings.needs)),
            bound(f"compare/{label}", label in entries, partial(tick, label)),
        )
        columns[number // height].checkbox(
            title, label in entries, help=plain(settings.about), disabled=not fits, **widget
        )
    st.caption(f"{RETAIN_MARK} uses retained data. For other settings, or a checkpoint, choose them on Forget first.")
    forms.fields(CompareSpec, "compare", ["seeds", "vary", "budget_steps", "budget_rate"], _COLUMNS)
    matched, tuning, auditing, _ = st.columns(_COLUMNS)
    with matched:
        forms.fields(CompareSpec, "compare", ["matched_accuracy"])
    with tuning:
        forms.fields(CompareSpec, "compare", ["trials"])
    with auditing:
        forms.fields(AuditSpec, "audit", ["level"])
    launcher("compare", "Compare them")


def front_chart(points: pd.DataFrame, x: str, y: str, height: int = 500) -> None:
    """Clicking a point opens its run, or offers those that overlap there."""
    child = state.store().runs.get(points["run"].iloc[0])
    if (points := points.dropna(subset=[x, y])).empty:
        st.info("No run has both of these measures.")
        return
    choice = st.container()
    event = parts.chart(
        paths(points, x, y, bands_of(child), child.axes, height), "front", on_select="rerun", selection_mode="points"
    )
    for point in event.selection.points[:1]:
        if "customdata" not in point:
            return
        runs = runs_near(points, x, y, point["x"], point["y"])
        if len(runs) == 1:
            parts.go_to(home_of(child).page, runs["run"].iloc[0])
        with choice, st.container(horizontal=True, vertical_alignment="center"):
            st.caption("These runs overlap there. Open:", width="content")
            for run_id, method in zip(runs["run"], runs["method"], strict=True):
                parts.link(home_of(child).page, plain(method), state.store().runs.get(run_id))


def result_table(run: Result, terms: Terms, first: tables.Columns) -> None:
    """Show the results with a choice of columns, and downloads that hold all of the run's terms."""
    titles = tables.column_sets(run)
    columns = next(iter(titles))
    if len(titles) > 1:
        columns = st.segmented_control(
            "Columns",
            list(titles),
            default=first,
            required=True,
            format_func=titles.__getitem__,
            label_visibility="collapsed",
        )
    st.table(tables.leaderboard_table(run, terms, columns).map(plain), border="horizontal", hide_index=True)
    forgot = " “Forgot” counts the seeds that ended with the data forgotten by the stop rule's measure."
    st.caption(
        plain(
            tables.legend(run, columns) + forgot * (columns == "cupid" and "table" in run.summary and not run.is_repair)
        )
    )
    with st.container(horizontal=True):
        for label, suffix, write in (("CSV", "csv", to_csv), ("LaTeX", "tex", to_latex)):
            # Excel needs the mark.
            content = write(run, tables.terms_of(run), columns).encode("utf-8-sig" if suffix == "csv" else "utf-8")
            st.download_button(label, content, f"{run.id}.{suffix}", icon=":material/download:", on_click="ignore")
        verdict.report_button(run)


def _choices(
    ticked: dict[str, dict[str, object]], methods: Mapping[str, type[MethodSettings]]
) -> dict[str, dict[str, object]]:
    """Every method as it comes, then those with other settings. One that was offered once stays on offer."""
    offered = st.session_state.setdefault(f"compare/offered/{drafts.started_from()}", {})
    offered |= ticked
    with suppress(InputError):
        drafted = drafts.given().get("method", {"name": DEFAULT_METHOD})
        drafted = {"name": method_name(drafts.given()), **drafted}
        offered.setdefault(parse_method(drafted).label(), drafted)
    plain_ones = {each.title: {"name": name} for name, each in methods.items() if "checkpoint" not in each.needs}
    return {label: each for label, each in {**plain_ones, **offered}.items() if each["name"] in methods}
