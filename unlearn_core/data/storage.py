"""What reading data needs of the store, which lies above it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from shutil import disk_usage
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from unlearn_core.data.limits import size_text
from unlearn_core.errors import InputError
from unlearn_core.monitor import Monitor

if TYPE_CHECKING:
    from unlearn_core.data.catalogue import Catalogue

T = TypeVar("T")


class Storage(Protocol):
    @property
    def monitor(self) -> Monitor: ...

    @property
    def downloads(self) -> Path: ...

    @property
    def catalogues(self) -> dict[str, "Catalogue"]:
        """The sources that one run has listed so far, so that it lists each only once."""

    def has(self, stage: str, inputs: Mapping[str, Any]) -> bool: ...

    def keep(
        self, stage: str, inputs: Mapping[str, Any], write: Callable[[Path], None], read: Callable[[Path], T]
    ) -> T:
        """Read the folder that `write` filled, now or for the same inputs before."""


def require_room(folder: Path, size: int, what: str, remedy: str = "") -> None:
    if size > (free := disk_usage(folder).free):
        raise InputError(
            f"data.source: {what} would take {size_text(size)}, and the store's disk has {size_text(free)} free. "
            f"{remedy}UNLEARN_LAB_HOME moves the store."
        )
