"""Datasets for screens, kept briefly so that moving a slider does not list the files again."""

import streamlit as st

from unlearn_core.data.sources import Decode, Source
from unlearn_core.monitor import Monitor
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.datasets import NO_REQUEST, read_source, sets_of_run, source_of_run
from unlearn_core.store.result import Result
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.ui import rights, state


def preview(spec: DataSpec, seed: int, request: ForgetSpec = NO_REQUEST) -> Source:
    """Screens must not wait, so the images of a large set that no run has decoded are read only when shown."""
    rights.check_allowed({"data": spec.model_dump(), "forget": request.model_dump()})
    listing = ForgetSpec(**request.model_dump(include={"ids", "subjects", "column", "encoding"}))
    return _preview(spec.model_dump_json(), seed, listing.model_dump_json())


def preview_of_run(run: Result) -> Source | None:
    return _preview_of_run(run.id, run.provenance.get("inputs_digest", ""), run)


def sets_preview(run: Result, training: Source) -> dict[str, Source]:
    return _sets_preview(run.id, run, training)


def read_in_full(spec: DataSpec, seed: int) -> None:
    """Downloads and decodes with a progress bar. Any click stops it."""
    rights.check_allowed({"data": spec.model_dump()})
    read_source(spec, seed, state.store(), "always", _Bar())
    _preview.clear()


class _Bar(Monitor):
    def __init__(self) -> None:
        self._place = st.empty()

    def begin(self, label: str, total: int) -> None:
        self._label, self._total, self._done, self._shown = label, max(1, total), 0, -1
        self.advance(0)

    def advance(self, units: int = 1) -> None:
        self._done += units
        if (percent := min(100, 100 * self._done // self._total)) != self._shown:
            self._shown = percent
            self._place.progress(percent, self._label)


@st.cache_resource(ttl=30, max_entries=4, show_spinner="Reading the data…")
def _preview(spec_json: str, seed: int, request_json: str) -> Source:
    spec, request = DataSpec.model_validate_json(spec_json), ForgetSpec.model_validate_json(request_json)
    return read_source(spec, seed, state.store(), "if cheap", request=request)


@st.cache_resource(ttl=600, max_entries=2, validate=lambda source: source is not None, show_spinner="Reading the data…")
def _preview_of_run(run_id: str, digest: str, _run: Result) -> Source | None:
    return source_of_run(_run, state.store())


@st.cache_resource(ttl=600, max_entries=2, show_spinner="Reading the data…")
def _sets_preview(run_id: str, _run: Result, _training: Source) -> dict[str, Source]:
    return sets_of_run(_run, state.store(), _training)


class PreviewWorkspace(StoreWorkspace):
    """Takes the data for an estimate from the previews that the screens keep anyway."""

    def source(self, spec: DataSpec, seed: int, request: ForgetSpec, decode: Decode) -> Source:
        return preview(spec, seed, request) if decode == "if cheap" else super().source(spec, seed, request, decode)
