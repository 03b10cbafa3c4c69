"""A study's draft, which goes with the draft of the run that it tunes."""

from unlearn_core.runs.drafting import Values
from unlearn_core.spec.loading import lookup
from unlearn_core.ui.homes import TUNE
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.launchable import method_name, usual_kind


def study_draft() -> Values:
    """Another method has other settings and measures, so only the numbers of trials carry over to it."""
    with drafts.editing(TUNE):
        own = drafts.given()
    with drafts.editing(own["subject"]):
        method = method_name(drafts.given()) if usual_kind(own["subject"]) == "unlearn" else None
    table = own.get("tune", {})
    if own.get("method") != method:
        table = {key: table[key] for key in ("trials", "confirm") if key in table}
    return {"subject": own["subject"], "method": method, "tune": table}


def study_values() -> Values:
    """The spec of the study."""
    own = study_draft()
    with drafts.editing(own["subject"]):
        subject = drafts.to_launch()
    return {**subject, "kind": "tune", "tune": {**own["tune"], "of": lookup(subject, "kind")}}
