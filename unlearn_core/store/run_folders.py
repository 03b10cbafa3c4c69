"""The runs' folders and locks. A folder is made before its row and removed after it, so a kill can leave one over."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from unlearn_core.errors import InputError
from unlearn_core.store.disk import listing, remove, writing_to
from unlearn_core.store.run_files import results_in

# The letter keeps spreadsheets and TOML from reading an id as a number.
ID_PATTERN = r"r[0-9a-f]{7}"
DERIVED = "derived"
# Marks a folder that is being imported or deleted. Without it, one that has results and no row is kept.
_IN_PASSAGE = ".in-passage"


class RunFolders:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, run_id: str) -> Path:
        if not re.fullmatch(r"\w+", run_id):  # an imported run may name anything as another run
            raise InputError(f"There is no run '{run_id[:40]}'.")
        return self.root / run_id

    def ids(self) -> list[str]:
        return [path.name for path in listing(self.root) if re.fullmatch(ID_PATTERN, path.name)]

    def lock(self, run_id: str) -> FileLock:
        return FileLock(self.path(run_id).with_suffix(".lock"))

    def import_lock(self) -> FileLock:
        """One for all the folders of an import, which may be more than a process can hold locks on."""
        return FileLock(self.root / "import.lock")

    @contextmanager
    def new(self) -> Iterator[str]:
        """An empty folder's id, whose lock is held until the block ends."""
        while self.path(run_id := f"r{secrets.token_hex(4)[:7]}").exists():
            pass
        lock = self.lock(run_id)
        with writing_to(self.root.parent):
            held = lock.acquire()
        with held:
            with writing_to(self.root.parent):
                self.path(run_id).mkdir()
            yield run_id

    def mark_in_passage(self, run_id: str) -> None:
        with suppress(OSError):
            (self.path(run_id) / _IN_PASSAGE).touch()

    def settle(self, run_id: str) -> None:
        remove(self.path(run_id) / _IN_PASSAGE)

    def is_disposable(self, run_id: str) -> bool:
        """Should it have no row."""
        return (self.path(run_id) / _IN_PASSAGE).exists() or not results_in(self.path(run_id))

    def scraps(self, run_id: str) -> list[Path]:
        """What a killed process was in the middle of: half a file, or a scratch folder."""
        inside = listing(self.path(run_id))
        return [path for path in inside if path.suffix == ".partial" or (path.name == "ledger" and path.is_dir())]

    def remove(self, run_id: str) -> None:
        for path in sorted(listing(self.path(run_id)), key=lambda path: path.name == _IN_PASSAGE):
            if not remove(path):
                return
        remove(self.path(run_id))
        remove(Path(self.lock(run_id).lock_file))
