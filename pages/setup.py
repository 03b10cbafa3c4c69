from contextlib import suppress

import streamlit as st

from unlearn_core.errors import InputError
from unlearn_core.plots.accuracy import original_by_group
from unlearn_core.spec.loading import lookup
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.ui import state
from unlearn_core.ui.common import forms, parts, status
from unlearn_core.ui.common.launching import launcher
from unlearn_core.ui.common.messages import worded
from unlearn_core.ui.common.text import percent
from unlearn_core.ui.setup.checks_form import checks_form
from unlearn_core.ui.setup.data_form import NeedsData, data_form, inherited_data, requested_data
from unlearn_core.ui.setup.data_view import data_view
from unlearn_core.ui.setup.model_form import model_form, run_with_drafted_original
from unlearn_core.ui.setup.request_form import request_form
from unlearn_core.ui.setup.request_view import request_view
from unlearn_core.ui.shell import ensure_shell
from unlearn_core.ui.workspace import drafts

ensure_shell()

parts.heading("Setup", "Choose the data, the model and what it should forget, and see what the model learns from them.")
controls, pictures = st.columns([2, 3], gap="large")

further = bool(lookup(drafts.given(), "model.run"))
with controls:
    try:
        source = inherited_data() if further else data_form()
        form = request_form(source.data)
    except NeedsData as step:
        pictures.info(str(step))
        st.stop()
    except InputError as error:
        with pictures:
            st.error(worded(error))
            forms.remedies([error], None, "data")
        st.stop()
    fault = None
    try:
        if not further:
            model_form(source)
    except InputError as error:
        fault = error
    checks_form()
    with st.container(horizontal=True):
        parts.link("forget", "Choose how to forget")
        parts.link("suspects", "Or look for bad data", icon="troubleshoot")

with pictures:
    is_clear = True
    with st.container():
        if fault:
            st.error(worded(fault))
        if form in ("ids", "subjects"):
            parts.section("To be forgotten")
            is_clear = request_view(form)
    parts.section("The data")
    with suppress(InputError):  # the request says what is wrong with it
        source = requested_data()
    data_view(source)

    if fault or not is_clear or lookup(drafts.given(), "model.checkpoint") == "":
        st.stop()
    parts.section("The original's accuracy", "The original is the model trained on all the data, before it forgets.")
    run = run_with_drafted_original()
    if run and "original_accuracy" in run.summary:
        st.caption(f"Right on {percent(run.summary['original_accuracy'])} of the test data, in run {run.id}.")
        for warning in run.warnings_about("original"):
            (st.caption if warning in run.notes else st.warning)(worded(warning))
        parts.chart(original_by_group(state.store().runs.files(run.id).read_table("predictions")), "original")
        own, drafted = (ForgetSpec.model_construct(**each.get("forget", {})) for each in (run.spec, drafts.given()))
        if own == drafted:
            parts.link("sharpness", "Look inside it", run)
        else:
            launcher("explore", "Look inside it")
    elif run:
        status.progress(run)
    else:
        opened = state.open_run()
        if opened and opened.kind == "explore" and opened.status == "failed":
            status.progress(opened)
        st.caption("No run has measured this model yet.")
        is_given = further or any(lookup(drafts.shown(), f"model.{key}") for key in ("checkpoint", "pretrained"))
        launcher("explore", "Look inside it" if is_given else "Train the original")
