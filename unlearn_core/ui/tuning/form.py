"""Setting up a study: what is tuned, over which settings, and toward what."""

from functools import partial
from itertools import islice
from typing import Any

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.plots.tuning.view import value_text
from unlearn_core.runs.registry import run_name
from unlearn_core.spec.kinds import trial_measures
from unlearn_core.spec.loading import load_spec, lookup
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.tuning.space import Hyperparameter, hyperparameters_of
from unlearn_core.spec.tuning.table import MOST_OBJECTIVES, SEARCHES, Objective, TuneSpec
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import forms, parts
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.method_form import method_menu, offered_methods
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.homes import CLASSIFIER, LANGUAGE, OWN_HEAD, TUNE
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound, in_scope, setting
from unlearn_core.ui.workspace.launchable import method_name
from unlearn_core.ui.workspace.panel import other_run_notice
from unlearn_core.ui.workspace.study import study_draft

# A draft's scope -> what it is called here, and the screen that sets it up.
_SUBJECTS = {
    CLASSIFIER: ("A method on a classifier", "setup"),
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
    with drafts.editing(TUNE):
        scope = drafts.given()["subject"]
        first, second, third = st.columns([2, 2, 3], vertical_alignment="bottom")
        widget = bound("subject", scope, lambda it: drafts.edit({**study_draft(), "subject": it, "method": ""}))
        subjects = {scope: ("My own linear head", "source_free"), **_SUBJECTS} if scope == OWN_HEAD else _SUBJECTS
        first.selectbox("Tune", list(subjects), list(subjects).index(scope), lambda it: subjects[it][0], **widget)
    with drafts.editing(scope):
        other_run_notice()
        if scope in (CLASSIFIER, LANGUAGE):
            methods = offered_methods("text" if scope == LANGUAGE else "classifiers")
            own = method_name(drafts.given())
            with second:
                method_menu(
                    {
                        name: each
                        for name, each in methods.items()
                        if name == own or not (each.is_control or "checkpoint" in each.needs)
                    }
                )
        values = drafts.shown()
    with third:
        parts.link(subjects[scope][1], "Change its data, model or request", icon="tune")
    try:
        subject = load_spec(values)
    except InputError as error:
        st.error(worded(error))
        return
    st.caption(f"{plain(run_name(subject, state.store()))}.")
    with drafts.editing(TUNE):
        if _search(subject):
            launcher("tune", "Start the study")
        else:
            st.info("Choose the settings to vary." if hyperparameters_of(subject) else "This method has no settings.")


def _change(overrides: dict[str, Any]) -> None:
    drafts.edit(study_draft())
    drafts.change(overrides)


def _search(subject: Spec) -> bool:
    """Says whether there is anything to vary."""
    table, hyperparameters = study_draft()["tune"], hyperparameters_of(subject)
    search = table.get("search", "goal")
    space = table.get("space", {name: {} for name, each in hyperparameters.items() if each.is_usual})

    def choose(chosen: str) -> None:
        two = {"tune.space": dict(islice(space.items(), 2))} if chosen == "grid" and len(space) > 2 else {}
        _change({"tune.search": chosen, **two})

    searches = [each for each in SEARCHES if each != "list" or table.get("points")]
    widget = bound("search", search, choose)
    st.segmented_control(
        "Search", searches, default=search, required=True, format_func=SEARCHES.__getitem__, help=_SEARCH_HELP, **widget
    )
    if search != "list":
        _space(hyperparameters, space, is_grid=search == "grid")
    require, objectives = subject.base_schema.usual_goal(subject, is_front=search == "front")
    _goal(subject, search, table.get("require", require), table.get("objectives") or objectives)
    if classes := table.get("classes"):
        options = list(dict.fromkeys([*(lookup(drafts.start(), "tune.classes") or []), *classes]))
        st.multiselect(
            "Trials forget each of these in turn", options, classes, **setting("tune.classes", classes, _change)
        )
    forms.fields(TuneSpec, "tune", ["trials", "seeds", "confirm"], columns=4, shown={"tune": table}, change=_change)
    return bool(space) or search == "list"


def _space(hyperparameters: dict[str, Hyperparameter], space: dict[str, Any], *, is_grid: bool) -> None:
    offered = {
        name: each
        for name, each in hyperparameters.items()
        if each.choices or each.kind in (int, float) or name in space
    }
    names = [name for name in space if name in offered]

    def choose(chosen: list[str]) -> None:
        _change({"tune.space": {name: space.get(name, offered[name].choices or {}) for name in chosen}})

    st.multiselect(
        "Settings to vary",
        list(offered),
        names,
        lambda name: offered[name].field.title or name,
        max_selections=2 if is_grid else None,
        **bound(f"space/{is_grid}", names, choose),
    )
    for name in names:
        _values(name, offered[name], space)


def _values(name: str, hyperparameter: Hyperparameter, space: dict[str, Any]) -> None:
    field, given = hyperparameter.field, space[name]
    title = field.title or name

    def choose(values: object) -> None:
        _change({"tune.space": {**study_draft()["tune"].get("space", space), name: values}})

    if hyperparameter.choices or isinstance(given, list):
        chosen = given if isinstance(given, list) else hyperparameter.choices
        options = hyperparameter.choices or list(
            dict.fromkeys([*(lookup(drafts.start(), "tune.space") or {}).get(name, []), *given])
        )
        st.multiselect(
            title, options, chosen, value_text, help=field.description, **bound(f"values/{name}", chosen, choose)
        )
        return
    ends = {**hyperparameter.usual_range().model_dump(), **given}

    def choose_end(end: str, value: object) -> None:
        now = {**ends, **study_draft()["tune"].get("space", space)[name], end: value}
        choose({key: each for key, each in now.items() if each is not None})

    cells = st.columns([2, 2, 3], vertical_alignment="bottom")
    for cell, end, word in zip(cells, ("low", "high"), ("from", "to"), strict=False):
        with cell:
            value, words = (
                ends[end] if ends[end] is None else hyperparameter.kind(ends[end]),
                {"label": f"{title}, {word}", "help": field.description},
            )
            forms.number(
                field,
                hyperparameter.kind,
                value,
                f"range/{name}/{end}",
                partial(choose_end, end),
                optional=value is None,
                **words,
            )
    is_log = bool(ends["log"])
    cells[2].toggle(
        "Log",
        is_log,
        help="Search evenly over the decades.",
        **bound(f"range/{name}/log", is_log, partial(choose_end, "log")),
    )


def _goal(subject: Spec, search: str, require: list[str], objectives: list[str]) -> None:
    measures = trial_measures({**subject.to_dict(), "tune": {"of": subject.kind}})

    def choose(**goal: list[str]) -> None:
        """Both are written, since a spec that names one of them gets no default for the other."""
        _change({f"tune.{key}": value for key, value in {"require": require, "objectives": objectives, **goal}.items()})

    needs, aims = st.columns(2, gap="large")
    lines = "\n".join(require)
    needs.text_area(
        "Requirements, one a line",
        lines,
        placeholder="retain_accuracy >= retrained - 0.02",
        help="A measure, `<=` or `>=`, and a limit: a number, or `original` or `retrained` with `+`, `-` or `*` a "
        f"number. The measures: {', '.join(f'`{key}`' for key in measures)}.",
        **bound("require", lines, lambda text: choose(require=[each for each in text.splitlines() if each.strip()])),
    )
    # Each keeps the direction that it came with.
    texts = {**{key: key for key in measures}, **{Objective.parse(text).key: text for text in objectives}}
    keys = [key for text in objectives if (key := Objective.parse(text).key) in measures]
    labels = {key: each.label for key, each in measures.items()}
    advice = "Accuracy on retained data is raised, and distance and time are lowered. Most others aim at retraining's."
    with aims:
        if search == "goal":
            best = next(iter(keys), next(iter(labels)))
            widget = bound("objective", best, lambda key: choose(objectives=[texts[key]]))
            st.selectbox(
                "Then the best", list(labels), list(labels).index(best), labels.__getitem__, help=advice, **widget
            )
        else:
            widget = bound("objectives", keys, lambda chosen: choose(objectives=[texts[key] for key in chosen]))
            st.multiselect(
                "Objectives",
                list(labels),
                keys,
                labels.__getitem__,
                help=advice,
                max_selections=MOST_OBJECTIVES,
                **widget,
            )
        if "distance_to_retrained" in measures:
            closest = ({"tune.search": "goal", "tune.require": [], "tune.objectives": ["distance_to_retrained"]},)
            st.button(
                "Aim to be closest to retraining",
                type="tertiary",
                icon=":material/target:",
                on_click=in_scope(_change),
                args=closest,
            )
