"""CUPID's two shares, as sliders beside their pictures. They edit the draft if its method is CUPID."""

from typing import Any

import streamlit as st

from unlearn_core.spec.loading import lookup
from unlearn_core.spec.methods.cupid import Settings
from unlearn_core.store.result import Result
from unlearn_core.ui.common import parts
from unlearn_core.ui.workspace import drafts
from unlearn_core.ui.workspace.binding import bound
from unlearn_core.ui.workspace.launchable import method_name


class ShareSlider:
    """`percent` starts at the draft's share, or else at the one that the run `used`."""

    def __init__(self, run: Result, key: str, used: float, also: dict[str, str] | None = None) -> None:
        self._run, self._key, self._also, self._looked_at = run, f"method.{key}", also or {}, f"{key}/{run.id}"
        draft = drafts.given() if drafts.is_edited() else run.spec
        self._edits = method_name(draft) == "cupid"
        share = lookup(draft, self._key) or Settings.model_fields[key].default
        if self._edits and self._is_set(draft) and 0 < share <= 1:
            self.percent = round(100.0 * share, 6)
        else:
            self.percent = float(st.session_state.get(self._looked_at, used))

    def widget(self, value: float) -> dict[str, Any]:
        return bound(self._looked_at, value, self._choose)

    def forget_button(self) -> None:
        if st.button("Forget with this share"):
            self._set(self.percent)
            parts.go_to("forget", self._run.id)

    def _is_set(self, draft: dict[str, Any]) -> bool:
        """Whether the method goes by this share at all."""
        return all(lookup(draft, key) in (None, value) for key, value in self._also.items())

    def _choose(self, percent: float) -> None:
        st.session_state[self._looked_at] = percent
        if self._edits:
            self._set(percent)

    def _set(self, percent: float) -> None:
        also = {key: value for key, value in self._also.items() if lookup(drafts.given(), key)}
        drafts.change({"method.name": "cupid", self._key: float(f"{percent / 100:.12g}"), **also})
