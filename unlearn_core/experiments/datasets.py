"""Opening a spec's data through the store. Free of torch."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.sources import Decode, Source, open_source
from unlearn_core.data.text.corpus import Collection, Corpus
from unlearn_core.data.text.sources import open_collection, open_corpus
from unlearn_core.errors import InputError
from unlearn_core.monitor import SILENT, Monitor
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.cache import stage_key
from unlearn_core.store.home import Store
from unlearn_core.store.origins import Origin
from unlearn_core.store.result import Result

T = TypeVar("T")

NO_REQUEST = ForgetSpec()


@dataclass(frozen=True)
class _StoreStorage:
    store: Store
    source: str
    monitor: Monitor

    @property
    def downloads(self) -> Path:
        return self.store.downloads

    def has(self, stage: str, inputs: Mapping[str, Any]) -> bool:
        return self.store.cache.has(stage_key(stage, inputs))

    def keep(
        self, stage: str, inputs: Mapping[str, Any], write: Callable[[Path], None], read: Callable[[Path], T]
    ) -> T:
        def timed(folder: Path) -> float:
            start = time.perf_counter()
            write(folder)
            return time.perf_counter() - start

        cache = self.store.cache.of(Origin(self.source))
        return cache.fetch(stage_key(stage, inputs), timed, read, self.monitor).value


def read_source(
    spec: DataSpec, seed: int, store: Store, decode: Decode, monitor: Monitor = SILENT, request: ForgetSpec = NO_REQUEST
) -> Source:
    return open_source(spec, seed, _StoreStorage(store, spec.source, monitor), request, decode)


def open_dataset(
    spec: DataSpec, seed: int, store: Store, monitor: Monitor = SILENT, request: ForgetSpec = NO_REQUEST
) -> SampleSet:
    return read_source(spec, seed, store, "always", monitor, request).data


def source_of_run(run: Result, store: Store) -> Source | None:
    """For its samples, and not its splits. None if the files have moved or changed since the run saw them."""
    try:
        found = read_source(DataSpec.parse(run.spec["data"]), run.spec["seed"], store, "if cheap")
    except InputError:
        return None
    return found if found.data.inputs_digest == run.provenance.get("inputs_digest") else None


def read_collection(spec: Spec, store: Store) -> Collection:
    return open_collection(spec, _StoreStorage(store, spec.data.source, SILENT))


def read_corpus(spec: Spec, store: Store, monitor: Monitor = SILENT) -> Corpus:
    return open_corpus(spec, _StoreStorage(store, spec.data.source, monitor))
