"""Choosing the methods of a comparison, and drawing its front."""

from contextlib import suppress

import pandas as pd
import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.plots import tables
from unlearn_core.plots.table_text import to_csv, to_latex
from unlearn_core.plots.tables import RETAIN_MARK, marked
from unlearn_core.plots.trade_offs import bands_of, paths
from unlearn_core.spec.audit import AuditSpec
from unlearn_core.spec.compare import CompareSpec, Terms
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import parse_method, registered_methods
from unlearn_core.store.result import Result
from unlearn_core.ui import state
from unlearn_core.ui.common import forms, own_code, parts
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import home_of
from unlearn_core.ui.results import verdict

PRESET = "compare-fashion"
_COLUMNS = 4


def comparison_form() -> None:
    draft = state.draft()
    own_code.offered_methods()
    table = draft.setdefault("compare", load_spec(PRESET).to_dict()["compare"])
    parts.request_line()
    entries = {parse_method(entry).label(): entry for entry in table["methods"]}
    ticked = []
    choices = _choices(entries)
    columns, height = st.columns(_COLUMNS), -(-len(choices) // _COLUMNS)
    for number, (label, entry) in enumerate(choices.items()):
        settings = registered_methods()[str(entry["name"])]
        fits = "classes" not in settings.needs or bool(draft["forget"].get("classes"))
        column = columns[number // height]
        title = plain(marked(label, "retain" in settings.needs))
        key = state.widget_key(f"compare/{label}")
        if column.checkbox(title, label in entries and fits, key, plain(settings.about), disabled=not fits) and fits:
            ticked.append(entry)
    table["methods"] = ticked
    st.caption(f"{RETAIN_MARK} uses retained data. For other settings, or a checkpoint, choose them on Forget first.")
    forms.fields(
        CompareSpec, "compare", ["seeds", "vary", "budget_steps", "budget_rate", "matched_accuracy"], columns=5
    )
    auditing, tuning, *_ = st.columns(5)
    with tuning:
        forms.fields(CompareSpec, "compare", ["trials"])
    with auditing:
        forms.fields(AuditSpec, "audit", ["level"])
    launcher("compare", "Compare them")


def front_chart(points: pd.DataFrame, x: str, y: str, height: int = 500) -> None:
    """Clicking a point opens its run."""
    child = state.store().runs.get(points["run"].iloc[0])
    if (points := points.dropna(subset=[x, y])).empty:
        st.info("No run has both of these measures.")
        return
    event = parts.chart(
        paths(points, x, y, bands_of(child), child.axes, height), "front", on_select="rerun", selection_mode="points"
    )
    for point in event.selection.points:
        if "customdata" in point:
            parts.go_to(home_of(child).page, point["customdata"][0])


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
    st.caption(plain(tables.legend(run, columns) + forgot * (columns == "cupid" and "table" in run.summary)))
    with st.container(horizontal=True):
        for label, suffix, write in (("CSV", "csv", to_csv), ("LaTeX", "tex", to_latex)):
            # Excel needs the mark.
            content = write(run, tables.terms_of(run), columns).encode("utf-8-sig" if suffix == "csv" else "utf-8")
            st.download_button(label, content, f"{run.id}.{suffix}", icon=":material/download:", on_click="ignore")
        verdict.report_button(run)


def _choices(ticked: dict[str, dict[str, object]]) -> dict[str, dict[str, object]]:
    """Every method as it comes, then those with other settings. One that was offered once stays on offer."""
    offered = st.session_state.setdefault(state.widget_key("compare/offered"), {})
    offered |= ticked
    with suppress(InputError):
        drafted = parse_method(state.draft()["method"])
        offered.setdefault(drafted.label(), drafted.model_dump(exclude_none=True))
    plain_ones = {
        each.title: {"name": name}
        for name, each in own_code.allowed_methods("classifiers").items()
        if "checkpoint" not in each.needs
    }
    return {**plain_ones, **offered}
