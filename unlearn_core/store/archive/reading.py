"""Importing a run. Its files are put in place first, and one transaction then makes all its runs appear."""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import ValidationError

from unlearn_core.data.limits import MB
from unlearn_core.errors import InputError, LabError, RunError
from unlearn_core.store.archive.contents import INDEX, Index, Record, member_of, record_of
from unlearn_core.store.archive.vetting import Unfit, vet_file, vetted
from unlearn_core.store.database import FORMAT
from unlearn_core.store.disk import bytes_text, flush, writing_to
from unlearn_core.store.home import Store
from unlearn_core.store.result import ACTIVE
from unlearn_core.store.run_files import Seal

_MOST_INDEX_BYTES = 256 * MB


class Imported(NamedTuple):
    id: str
    added: int  # runs; none if the store had them all

    def sentence(self) -> str:
        if not self.added:
            return f"The store already has run {self.id}."
        return f"Imported run {self.id}{f', as {self.added:,} runs' * (self.added > 1)}."


def import_run(store: Store, file: IO[bytes], name: str) -> Imported:
    """`name` is the file's, for messages."""
    store.require_writable()
    try:
        with _reading():
            archive = zipfile.ZipFile(file)
            records = vetted(_index(archive, file.seek(0, 2), name).runs)
        with writing_to(store.home), store.runs.folders.import_lock():
            known = set(store.runs.ids())
            for record in records:
                if record.id in known:
                    _require_same(store, record, name)
            new = [record for record in records if record.id not in known]
            _require_room(store, new, name)
            with _placed(store, archive, new):
                store.runs.adopt([record.row() for record in new], {it.id: it.parent for it in records if it.parent})
    except Unfit as cause:
        raise InputError(
            f"{name} is not a whole file from `unlearn-lab export`: {cause}. Nothing was imported. Export it again."
        ) from None
    return Imported(records[0].id, len(new))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (Unfit, LabError):
        raise
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise Unfit(f"its list of runs is wrong at {ascii(place)[:200]}") from None
    except Exception:  # zipfile and json raise many kinds of error on damaged files
        raise Unfit("it is damaged, cut short or of another kind") from None


def _index(archive: zipfile.ZipFile, size: int, name: str) -> Index:
    members = archive.infolist()
    if INDEX not in archive.namelist():
        raise Unfit(f"it has no {INDEX}")
    # Members that overlap could add up to more than the file, even without compression.
    if any(it.compress_type != zipfile.ZIP_STORED for it in members) or sum(it.file_size for it in members) > size:
        raise Unfit("it was packed again, or would unpack to more than its own size")
    if archive.getinfo(INDEX).file_size > _MOST_INDEX_BYTES:
        raise Unfit("its list of runs is too long")
    content = json.loads(archive.read(INDEX))
    if content["format"] > FORMAT:
        raise InputError(
            f"{name} has format {content['format']}, and this version reads up to {FORMAT}. Update Unlearn Lab."
        )
    index = Index.model_validate(content)
    for seal in (seal for record in index.runs for seal in record.files.values()):
        if archive.getinfo(member_of(seal)).file_size != seal.size:
            raise Unfit("a file is not of the size that its run lists")
    return index


def _require_same(store: Store, record: Record, name: str) -> None:
    """Its name may have been changed here, and its spec on the way."""
    (row,) = store.runs.rows([record.id])
    is_elsewhere = row["parent"] and record.parent and row["parent"] != record.parent
    if row["status"] in ACTIVE or is_elsewhere or _substance(record_of(store, row, None)) != _substance(record):
        raise InputError(
            f"This store has a run {record.id} that is not the one in {name}, so nothing was imported. Delete that "
            "run first, or set UNLEARN_LAB_HOME to another store."
        )


def _substance(record: Record) -> str:
    return json.dumps(record.model_dump(exclude={"name", "parent", "spec"}), sort_keys=True)


def _require_room(store: Store, records: list[Record], name: str) -> None:
    """As if the disk had no hard links, so that one member under many names cannot fill it."""
    needed = sum(seal.size for record in records for seal in record.files.values())
    if needed > (free := shutil.disk_usage(store.home).free):
        raise RunError(
            f"{name} would take {bytes_text(needed)}, and the store's disk has {bytes_text(free)} free. "
            "Make room with `unlearn-lab clear`, or set UNLEARN_LAB_HOME to a folder on a larger disk."
        )


@contextmanager
def _placed(store: Store, archive: zipfile.ZipFile, records: list[Record]) -> Iterator[None]:
    """The runs' folders, which stay only if the block ends well."""
    folders, written = store.runs.folders, dict[str, Path]()
    with ExitStack() as undo:
        for record in records:
            folder = folders.path(record.id)
            if not folders.is_disposable(record.id):
                raise RunError(f"{folder} holds files of a run that this store does not list. Move it away first.")
            folders.remove(record.id)
            undo.callback(folders.remove, record.id)
            folder.mkdir()
            folders.mark_in_passage(record.id)
            for name, seal in record.files.items():
                if (twin := written.get(seal.sha256)) is None or not _linked(folder / name, twin):
                    _unpack(archive, seal, folder / name)
                vet_file(folder / name)
                written[seal.sha256] = folder / name
            flush(folder)
        flush(folders.root)
        yield
        undo.pop_all()
    for record in records:
        folders.settle(record.id)


def _linked(path: Path, twin: Path) -> bool:
    with suppress(OSError):
        path.hardlink_to(twin)
    return path.exists()


def _unpack(archive: zipfile.ZipFile, seal: Seal, path: Path) -> None:
    digest = hashlib.sha256()
    with path.open("xb") as file:
        for piece in _pieces(archive, seal):
            file.write(piece)
            digest.update(piece)
    if digest.hexdigest() != seal.sha256:
        raise Unfit(f"its file {path.name} has changed since it was exported")
    flush(path)


def _pieces(archive: zipfile.ZipFile, seal: Seal) -> Iterator[bytes]:
    with _reading(), archive.open(member_of(seal)) as member:
        while piece := member.read(MB):
            yield piece
