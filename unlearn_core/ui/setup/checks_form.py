"""The controls for the user's own checks."""

import re
from pathlib import Path

import streamlit as st

from unlearn_core.data import limits
from unlearn_core.spec.loading import lookup
from unlearn_core.spec.sections import TAKEN_NAMES
from unlearn_core.ui.common.text import plain
from unlearn_core.ui.common.uploads import file_field
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import in_scope

_SET_HELP = "It is read as the training data is, and may hold any of its classes."


def checks_form() -> None:
    """`evaluation.sets`. A file is named after itself, since its measures need a name."""
    sets: dict[str, str] = lookup(drafts.given(), "evaluation.sets") or {}

    def keep(chosen: dict[str, str]) -> None:
        drafts.change({"evaluation.sets": chosen or None})

    def add(path: str) -> None:
        stem = re.sub(r"^[^a-z]+|_+$", "", re.sub(r"\W+", "_", Path(path).stem.lower(), flags=re.ASCII))[:30] or "check"
        stem += "_set" * (stem in TAKEN_NAMES)
        keep({**sets, f"{stem}_{len(sets) + 1}" if stem in sets else stem: path})

    with st.expander("Your own checks" + f" ({len(sets)})" * bool(sets)):
        st.caption("Further data with its true labels, such as samples that show a fault. Every model is scored on it.")
        for name, path in sets.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{plain(name)}**: {plain(Path(path).name)}", width="stretch")
                others = {key: value for key, value in sets.items() if key != name}
                st.button("Remove", f"checks/{name}", type="tertiary", on_click=in_scope(keep), args=(others,))
        file_field("Add a folder, an archive or a table", "evaluation.sets", "", add, limits.UPLOAD_BYTES, _SET_HELP)
