"""What the store asks of the disk, and what it says when the disk refuses."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from unlearn_core.errors import RunError


def disk_full(home: Path) -> RunError:
    return RunError(
        f"The disk of the store in {home} is full. Finished runs are safe. Make room with `unlearn-lab clear` or by "
        "deleting runs, or set UNLEARN_LAB_HOME to a folder on a larger disk."
    )


def unusable(home: Path, cause: object) -> RunError:
    return RunError(
        f"The store in {home} cannot be used: {cause}. Set UNLEARN_LAB_HOME to a writable folder on a local disk."
    )


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def writing_to(home: Path) -> Iterator[None]:
    """Blame the store for a failed write. The block must touch no file outside the store."""
    try:
        yield
    except Timeout:  # an OSError, but no fault of the disk
        raise
    except OSError as error:
        raise disk_full(home) if is_full(error) else unusable(home, error.strerror or error) from error


def flush(path: Path) -> None:
    """Flush to the disk, so that the data outlasts a power cut. Windows cannot flush a folder."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems have no such thing
            raise
    finally:
        os.close(descriptor)


@contextmanager
def if_free(lock: FileLock) -> Iterator[bool]:
    """Holds the lock, unless another does or the disk refuses. Never waits."""
    try:
        lock.acquire(timeout=0)
    except OSError:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def listing(folder: Path) -> list[Path]:
    """List a folder's entries, or none if the folder is gone."""
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def remove(path: Path) -> bool:
    """Remove a file or folder. Return False if any of it stays, as on Windows while it is open."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
    return not os.path.lexists(path)


def size_of(*paths: Path) -> int:
    """Return the size in bytes. A file with several hard links counts once."""
    sizes, waiting = {}, list(paths)
    while waiting:
        path = waiting.pop()
        with suppress(OSError):  # it was removed meanwhile
            if path.is_dir() and not path.is_symlink():
                waiting += path.iterdir()
            else:
                stat = path.lstat()
                sizes[(stat.st_dev, stat.st_ino) if stat.st_nlink > 1 else path] = stat.st_size
    return sum(sizes.values())


def bytes_text(count: int) -> str:
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("kB", 2**10)):
        if count >= size:
            return f"{count / size:,.{int(count < 100 * size)}f} {unit}"
    return f"{count} bytes" if count else "nothing"
