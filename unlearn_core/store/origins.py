"""Which data a cached stage came from, kept beside it so that a purge can find it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from unlearn_core.store.files import replacing

_ORIGIN, _TRAINED_ON = "origin.json", "trained-on-digests.json"
_PLAIN_IDS = "trained-on.json"  # in entries of the first release


@dataclass(frozen=True, eq=False)
class Origin:
    source: str
    digest: str = ""  # of the samples' content, by which a copy of the source is known
    # The ids, for a stage that holds nothing but a model. Any other may hold something of every sample.
    trained_on: Iterable[str] | None = None

    def write(self, folder: Path) -> None:
        contents: dict[str, object] = {} if self.trained_on is None else {_TRAINED_ON: _digests(self.trained_on)}
        for name, content in {**contents, _ORIGIN: {"source": self.source, "digest": self.digest}}.items():
            with replacing(folder / name) as temporary:
                temporary.write_text(json.dumps(content), encoding="utf-8")


def origin_in(folder: Path) -> Origin | None:
    """Read a folder's origin without the ids, or return None if it states none."""
    try:
        return Origin(**json.loads((folder / _ORIGIN).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def never_saw(folder: Path, ids: set[str]) -> bool:
    try:
        return set(_digests(ids)).isdisjoint(json.loads((folder / _TRAINED_ON).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def holds_plain_ids(folder: Path) -> bool:
    return (folder / _PLAIN_IDS).exists()


def _digests(ids: Iterable[str]) -> list[str]:
    """An id may be a person's name, and a cached model may outlast the run that was asked to forget them."""
    return sorted(hashlib.blake2b(name.encode("utf-8", "backslashreplace"), digest_size=8).hexdigest() for name in ids)
