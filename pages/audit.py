import streamlit as st

from unlearn_core.plots.figures import classifier as figures
from unlearn_core.spec.audit import TESTS
from unlearn_core.spec.inspections import AUDIT_VIEWS, AuditView, AuditViewName
from unlearn_core.ui import state
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import follow_points
from unlearn_core.ui.inside.inspecting import work_out
from unlearn_core.ui.repair.results import repair_audit
from unlearn_core.ui.results import verdict
from unlearn_core.ui.results.membership import membership_view, people_view
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

if (opened := state.open_run()) and opened.is_repair and opened.kind == "unlearn":
    repair_audit()
    st.stop()

parts.heading(
    "Audit",
    "Low accuracy can be hiding. Each test here is set against what a model that never saw the data would give.",
)
run, files = parts.require_run("scores", "This run looked inside the original, and forgot nothing.")
scene, is_full = state.scene(run), "verdict" in run.summary
parts.outcome(run)
verdict.audit_progress(run)
if is_full:
    verdict.banner(run, brief=True)
elif not verdict.is_auditing(run):
    with st.container(border=True):
        parts.section("Did it forget, or only hide?")
        st.caption(
            "A full audit tests this run's models further, and gives a verdict. With no retrained models it is "
            "far quicker, and can clear people and samples, but not a class."
        )
        verdict.full_audit_launcher(run)

with st.container(horizontal=True, vertical_alignment="center"):
    views = ["The verdict's tests"] * bool(run.summary.get("tests"))
    views += ["Membership", "Each person", "Relearning", "Representations", "Robustness"]
    view = st.segmented_control("Tests", views, default=views[0], required=True, label_visibility="collapsed")
    st.space("stretch")
    if is_full and not verdict.is_auditing(run):
        with st.popover("Audit again", icon=":material/replay:", on_change="rerun") as again:
            if again.open:
                verdict.full_audit_launcher(run)
    verdict.report_button(run)


def draw(name: AuditViewName) -> None:
    if name == "relearning":
        panels = list(figures.relearning(scene))
    elif name == "robustness":
        panels = list(figures.robustness(scene))
    else:
        mapped_by = st.segmented_control("Map the embeddings by", ["PCA", "t-SNE"], default="PCA", required=True)
        with st.spinner("Laying out the embeddings…"):
            panels = parts.kept(run, f"embeddings/{mapped_by}", lambda: list(figures.representations(scene, mapped_by)))
    for number, panel in enumerate(panels):
        parts.section(panel.title)
        st.caption(panel.text)
        if panel.figure:
            has_samples = any(getattr(trace, "customdata", None) is not None for trace in panel.figure.data)
            parts.chart(panel.figure, f"{name}-{number}", **follow_points(f"{name}-{number}") if has_samples else {})
    if (shown := scene.read(AUDIT_VIEWS[name][0]).query("role == 'retrained'")["number"].nunique()) < len(
        run.references
    ):
        st.caption(f"With {shown} of the {len(run.references)} retrained models. The others have left the cache.")


if view == "Membership":
    membership_view(run, files)
elif view == "Each person":
    people_view(run, files)
elif not is_full:
    st.info("This is part of a full audit." + (" It is on its way." if verdict.is_auditing(run) else " Run one above."))
elif view == "The verdict's tests":
    parts.chart(parts.kept(run, "tests", lambda: next(figures.tests(scene)).figure), "tests")
    tests = (TESTS[found["test"]] for found in run.summary["tests"])
    st.caption(
        "The tests in bold tell the unlearned model from retraining. The green ranges are set so that a "
        "retrained model would fall outside any of them about one time in 25."
    )
    st.caption("  \n".join(f"**{test.label}.** {test.help}" for test in tests))
else:
    name = next(each for each in AUDIT_VIEWS if each == view.lower())
    if state.store().runs.has_tables(run.id, AUDIT_VIEWS[name]):
        draw(name)
    else:
        st.caption("The verdict does not need this view, so it is worked out now, once, for every model.")
        work_out(run, [AuditView(view=name)], lambda found: None, lambda found: None)
