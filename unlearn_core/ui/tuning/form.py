"""Setting up a study: what is tuned, over which settings, and toward what."""

from contextlib import suppress
from typing import Any

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.plots.tuning.view import value_text
from unlearn_core.runs.registry import run_name, validate
from unlearn_core.spec.kinds import trial_measures
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.methods import methods_for
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import Hyperparameter, hyperparameters_of
from unlearn_core.spec.tuning.table import MOST_OBJECTIVES, SEARCHES, Objective, TuneSpec
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, own_code, parts
from unlearn_core.ui.common.launching import launcher_of
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import LANGUAGE, TUNE

# A draft's scope -> what it is called here, and the screen that sets it up.
_SUBJECTS = {
    "": ("A method on a classifier", "setup"),
    LANGUAGE: ("A method on a language model", "language"),
    "continual": ("A continual learner", "continual"),
    "source-free": ("Source-free removal", "source_free"),
    "certified-stream": ("Certified deletions", "certified"),
    "certified-scaling": ("The cost of certified noise", "certified"),
}
_SEARCH_HELP = (
    "A goal: the best of one measure among the trials that meet the requirements. The front: the trade-off between "
    "several. A grid: one or two settings, evenly. At random: to see which settings matter."
)


def study_form() -> None:
    if rights.is_visitor():
        st.caption("A study takes too long for a classroom, so only the lecturer can start one.")
        return
    with state.editing(TUNE):
        before = state.draft()["subject"]
    first, second, third = st.columns([2, 2, 3], vertical_alignment="bottom")
    scope = first.selectbox(
        "Tune", list(_SUBJECTS), list(_SUBJECTS).index(before), lambda it: _SUBJECTS[it][0], f"tuned/{before}"
    )
    with state.editing(scope):
        if scope in ("", LANGUAGE):
            with second:
                _method_menu(scope)
        values = {name: table for name, table in state.draft().items() if name not in ("compare", "tune")}
    values["kind"] = "unlearn" if scope in ("", LANGUAGE) else scope
    with third:
        parts.link(_SUBJECTS[scope][1], "Change its data, model or request", icon="tune")
    try:
        subject = load_spec(values)
    except InputError as error:
        st.error(plain(error))
        return
    with suppress(InputError):  # the launcher says what is wrong
        subject = validate(subject, StoreWorkspace(state.store()), with_model=False)
    st.caption(f"{plain(run_name(subject, state.store()))}.")
    with state.editing(TUNE):
        _follow(scope, subject)
        _search(subject)
        table = {**state.draft()["tune"], "of": values["kind"]}
        if table["space"]:
            launcher_of(lambda: {**values, "kind": "tune", "tune": table}, "tune", "Start the study")
        else:
            st.info("Choose the settings to vary." if hyperparameters_of(subject) else "This method has no settings.")


def _method_menu(scope: str) -> None:
    methods = methods_for("text") if scope else own_code.offered_methods()
    name = state.draft()["method"]["name"]
    names = [
        each
        for each, method in methods.items()
        if each == name or not (method.is_control or "checkpoint" in method.needs)
    ]
    st.selectbox(
        "Method", names, names.index(name), lambda each: methods[each].title, **forms.resetting("method.name", name)
    )


def _follow(scope: str, subject: Spec) -> None:
    """Another subject or method has other settings and measures, so it starts from its own."""
    draft, now = state.draft(), {"subject": scope, "method": subject.method.name if subject.methods() else None}
    if any(draft[key] != value for key, value in now.items()):
        kept = {key: draft["tune"][key] for key in ("trials", "confirm") if key in draft["tune"]}
        state.replace_draft({**now, "tune": kept})
        if draft["subject"] != scope:
            st.rerun()  # the menu above was drawn for the earlier subject


def _search(subject: Spec) -> None:
    table = state.draft()["tune"]
    before = table.get("search", "goal")
    searches = [each for each in SEARCHES if each != "list" or table.get("points")]
    search = table["search"] = st.segmented_control(
        "Search",
        searches,
        default=before,
        required=True,
        format_func=SEARCHES.__getitem__,
        key=state.widget_key("search"),
        help=_SEARCH_HELP,
    )
    if "objectives" not in table or (search == "front") != (before == "front"):
        table["require"], table["objectives"] = subject.base_schema.usual_goal(subject, is_front=search == "front")
    if search != "list":
        table["space"] = _space(hyperparameters_of(subject), table.get("space"), search == "grid")
    _goal(subject, table)
    if classes := table.get("classes"):
        options = st.session_state.setdefault(state.widget_key("classes/options"), classes)
        table["classes"] = st.multiselect(
            "Trials forget each of these in turn", options, classes, key=state.widget_key("classes")
        )
    forms.fields(TuneSpec, "tune", ["trials", "seeds", "confirm"], columns=4)


def _space(hyperparameters: dict[str, Hyperparameter], given: dict[str, Any] | None, is_grid: bool) -> dict[str, Any]:
    offered = {
        name: hyperparameter
        for name, hyperparameter in hyperparameters.items()
        if hyperparameter.choices or hyperparameter.kind in (int, float) or name in (given or ())
    }
    start = (
        list(given)
        if given is not None
        else [name for name, hyperparameter in offered.items() if hyperparameter.is_usual]
    )
    names = st.multiselect(
        "Settings to vary",
        list(offered),
        start[:2] if is_grid else start,
        lambda name: offered[name].field.title or name,
        state.widget_key(f"space/{is_grid}"),
        max_selections=2 if is_grid else None,
    )
    space, columns = {}, st.columns(2, gap="large")
    for number, name in enumerate(names):
        with columns[number % 2]:
            space[name] = _values(name, offered[name], (given or {}).get(name))
    return space


def _values(name: str, hyperparameter: Hyperparameter, given: Any) -> Any:
    title, key = hyperparameter.field.title or name, state.widget_key(f"range/{name}")
    if hyperparameter.choices or isinstance(given, list):
        options = st.session_state.setdefault(f"{key}/options", hyperparameter.choices or given)
        return st.multiselect(title, options, given or options, value_text, key, hyperparameter.field.description)
    ends = {**hyperparameter.usual_range().model_dump(), **(given or {})}
    form = (
        {"format": "%g", "step": hyperparameter.usual_range().low or 0.01}
        if hyperparameter.kind is float
        else {"step": 1}
    )
    cells = st.columns([2, 2, 1], vertical_alignment="bottom")
    for cell, end, label in zip(cells, ("low", "high"), (f"{title}, from", f"{title}, to"), strict=False):
        st.session_state.setdefault(f"{key}/{end}", None if ends[end] is None else hyperparameter.kind(ends[end]))
        ends[end] = cell.number_input(
            label, value=None, key=f"{key}/{end}", help=hyperparameter.field.description, **form
        )
    ends["log"] = cells[2].toggle("Log", bool(ends["log"]), f"{key}/log", help="Search evenly over the decades.")
    return ends


def _goal(subject: Spec, table: dict[str, Any]) -> None:
    measures = trial_measures({**subject.to_dict(), "tune": {"of": subject.kind}})
    place = f"{table['search'] == 'front'}"
    needs, aims = st.columns(2, gap="large")
    lines = needs.text_area(
        "Requirements, one a line",
        "\n".join(table["require"]),
        key=state.widget_key(f"require/{place}"),
        placeholder="retain_accuracy >= retrained - 0.02",
        help="A measure, `<=` or `>=`, and a limit: a number, or `original` or `retrained` with `+`, `-` or `*` a "
        f"number. The measures: {', '.join(f'`{key}`' for key in measures)}.",
    )
    table["require"] = [line for line in lines.splitlines() if line.strip()]
    # Each keeps the direction that it came with.
    texts = {**{key: key for key in measures}, **{Objective.parse(text).key: text for text in table["objectives"]}}
    texts = st.session_state.setdefault(state.widget_key(f"objectives/{place}/texts"), texts)
    start, labels = (
        [Objective.parse(text).key for text in table["objectives"]],
        {key: each.label for key, each in measures.items()},
    )
    advice = "Accuracy on retained data is raised, and distance and time are lowered. Most others aim at retraining's."
    with aims:
        if table["search"] == "goal":
            keys = [
                st.selectbox(
                    "Then the best",
                    list(labels),
                    list(labels).index(start[0]) if start else 0,
                    labels.__getitem__,
                    state.widget_key("objective"),
                    advice,
                )
            ]
        else:
            keys = st.multiselect(
                "Objectives",
                list(labels),
                start,
                labels.__getitem__,
                state.widget_key(f"objectives/{place}"),
                advice,
                max_selections=MOST_OBJECTIVES,
            )
        table["objectives"] = [texts[key] for key in keys]
        if "distance_to_retrained" in measures and st.button(
            "Aim to be closest to retraining", type="tertiary", icon=":material/target:"
        ):
            state.change_draft(
                {"tune.search": "goal", "tune.require": [], "tune.objectives": ["distance_to_retrained"]}
            )
            st.rerun()
