"""Having surfaces and attributions worked out while the screen shows what there is of them."""

from collections.abc import Callable, Hashable, Sequence

import streamlit as st

from unlearn_core.errors import LabError
from unlearn_core.spec.inspections import Inspection
from unlearn_core.stages import Arrays
from unlearn_core.store.result import Result
from unlearn_core.ui import rights, state
from unlearn_core.ui.common import own_code
from unlearn_core.wording import duration


def work_out(
    run: Result,
    asked: Sequence[Inspection],
    stage_of: Callable[[list[Arrays]], Hashable],
    draw: Callable[[list[Arrays]], None],
) -> None:
    """Draws the results, unless `stage_of` them is None, and again whenever that changes.

    Work goes on only while this screen is open. What is finished is read from the run's files, without torch.
    """
    folder = state.store().runs.derived(run.id)
    found = [folder.read_if_sound(each.file_name()) for each in asked]
    unfinished = [number for number, arrays in enumerate(found) if arrays.get("done", 0) < 1]
    status, drawn = st.empty(), stage_of(found)
    if drawn is not None:
        draw(found)
    if not unfinished:
        return
    if not rights.is_allowed({key: run.spec[key] for key in ("data", "model")}):
        status.info("This model is too large for a classroom. You can see what the lecturer has had worked out.")
        return
    with status.container(horizontal=True, vertical_alignment="center"):
        bar = st.empty()
        paused = st.toggle("Pause", key=f"pause/{run.id}", help="What is done so far is kept.")
    label = "Paused" if paused else "Getting the models ready"
    bar.progress(_share(found), label)
    if paused:
        return
    for number in unfinished:
        while found[number].get("done", 0) < 1:
            try:
                seconds = own_code.advance(run, asked[number])
            except LabError:
                status.empty()
                raise
            found[number] = folder.read_if_sound(asked[number].file_name())
            left = seconds * (1 - _share(found)) * len(found) / max(1e-9, 1 - _share(found[number : number + 1]))
            bar.progress(_share(found), f"Working: about {duration(max(1, left))} left")
            if stage_of(found) != drawn:
                st.rerun()
    st.rerun()


def _share(found: list[Arrays]) -> float:
    return sum(float(arrays.get("done", 0)) for arrays in found) / len(found)
