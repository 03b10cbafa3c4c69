"""What people come for, and the few screens that each of those takes."""

from typing import NamedTuple

import streamlit as st

from unlearn_core.paths import APP_ROOT
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import parts
from unlearn_core.ui.workspace import drafts, memory


class _Step(NamedTuple):
    page: str
    title: str
    advice: str


_GUIDES = {
    "demonstration": [
        _Step("home", "Watch", "A small network learns a shortcut, and then forgets sneakers. The panels fill in."),
        _Step("replay", "Replay", "Move the slider to see when each sample is lost."),
        _Step("compare", "Compare", "The unlearned model should lie in the green band of retrained models."),
        _Step("audit", "Audit", "Low accuracy may be hiding. Run the full audit to find out."),
    ],
    "erase": [
        _Step("setup", "Your data and model", "Give the data that the model was trained on, the model, and who goes."),
        _Step("forget", "Forget", "The method as it stands is a good start. Press Launch."),
        _Step("audit", "Check", "Run the full audit for a verdict."),
        _Step("compare", "Take the model", "The weights and the report are at the foot of this screen."),
    ],
    "repair": [
        _Step("setup", "Your data and model", "Give the training data and the model. Leave the request as it is."),
        _Step("suspects", "Find the cause", "Search the data, ask one of the questions, and press Repair."),
        _Step("forget", "Repair", "The method as it stands is a good start. Press Launch."),
        _Step("compare", "Check", "The verdict says whether the harm is gone. The weights are at the foot."),
    ],
    "audit": [
        _Step("setup", "The original", "Give the data, the model from before it forgot, and what it was to forget."),
        _Step("forget", "The unlearned model", "Give its checkpoint, and press Launch."),
        _Step("audit", "The verdict", "Run the full audit."),
    ],
}
_GUIDE = "guide"
_OWN_MODEL = {"data": {"source": ""}, "model": {"checkpoint": ""}}


def purposes() -> None:
    """The first screen's question."""
    parts.section("What did you come for?")
    demonstration, erasing, repairing, auditing = st.columns([6, 6, 5, 5], border=True)
    with demonstration:
        _about("See the demonstration", "A network forgets sneakers, in about half a minute.")
        parts.preset_button(on_launch=lambda: memory.remember(_GUIDE, "demonstration"))
    with erasing:
        _about("Erase people or a class from my model", "Bring a checkpoint and its data, or train one here.")
        _start("Start erasing", "erase", _OWN_MODEL)
    with repairing:
        _about("Repair a model", "Find its bad training data, and remove what that taught.")
        _start("Start a repair", "repair", _OWN_MODEL)
    with auditing:
        _about("Audit a model", "It was unlearned elsewhere. Did it really forget?")
        _start("Start an audit", "audit", {**_OWN_MODEL, "method": {"name": "external"}})


def strip(page: str) -> None:
    """The steps of the chosen purpose, on each of its screens."""
    steps = _GUIDES.get(memory.recalled(_GUIDE), [])
    if not (current := next((step for step in steps if step.page == page), None)):
        return
    with st.container(border=True, gap=None, key="guide"):
        with st.container(horizontal=True, vertical_alignment="center"):
            for number, step in enumerate(steps, 1):
                label = f"{number}. {step.title}"
                parts.link(
                    step.page,
                    f"**{label}**" if step is current else label,
                    icon="radio_button_checked" if step is current else "radio_button_unchecked",
                )
            st.space("stretch")
            st.button("Hide the steps", type="tertiary", on_click=memory.remember, args=(_GUIDE, None))
        st.caption(current.advice)


def _about(title: str, text: str) -> None:
    st.markdown(f"**{title}**  \n:gray[:small[{text}]]")
    st.space("stretch")


def _start(label: str, guide: str, draft: dict[str, dict[str, str]]) -> None:
    advice = "In a classroom, only the lecturer can load a model." if rights.is_visitor() else None
    if st.button(label, icon=":material/arrow_forward:", help=advice, disabled=rights.is_visitor()):
        memory.remember(_GUIDE, guide)
        drafts.replace(draft)
        run = state.open_run()
        st.switch_page(APP_ROOT / "pages" / "setup.py", query_params={"run": run.id} if run else None)
