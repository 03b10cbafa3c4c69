"""A run's files that are never written, for the results of a notebook."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from unlearn_core.stages import Arrays
from unlearn_core.store.files import Folder, arrays_content


class MemoryFolder(Folder):
    def __init__(self) -> None:
        super().__init__(Path())
        self._tables: dict[str, pd.DataFrame] = {}
        self._arrays: dict[str, Callable[[], Arrays]] = {}
        self._notes: dict[str, dict[str, str]] = {}

    def has(self, name: str) -> bool:
        return name in self._tables or name in self._arrays

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        self._tables[name] = table.reset_index(drop=True)

    def read_table(self, name: str) -> pd.DataFrame:
        return self._tables[name].copy()

    def write_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]], notes: dict[str, str] | None = None) -> None:
        self._arrays[name], self._notes[name] = dict(arrays).copy, notes or {}

    def offer_arrays(self, name: str, make: Callable[[], Arrays]) -> None:
        """For arrays that exist elsewhere already, such as a model's weights."""
        self._arrays[name] = make

    def read_arrays(self, name: str) -> Arrays:
        return self._arrays[name]()

    def read_if_sound(self, name: str) -> Arrays:
        return self.read_arrays(name) if self.has(name) else {}

    def read_array(self, name: str, key: str) -> NDArray[Any]:
        return self.read_arrays(name)[key]

    def read_notes(self, name: str) -> dict[str, str]:
        return self._notes.get(name, {})

    def read_bytes(self, path: Path) -> bytes:
        return arrays_content(self.read_arrays(path.stem), None)
