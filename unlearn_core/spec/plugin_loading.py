"""Running plug-in code. Only the command line, Python and installed packages can name any: a spec never does."""

import hashlib
import importlib
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from unlearn_core.errors import InputError
from unlearn_core.paths import PACKAGE
from unlearn_core.spec.plugins import ARCHITECTURES, METHODS

ENTRY_POINT_GROUP = "unlearn_lab.plugins"


@dataclass(frozen=True)
class _Loaded:
    modules: dict[str, Path]  # the plug-in's own, and the helpers of the user's that it imported
    version: str
    architectures: list[str]
    methods: list[str]


_loaded: dict[str, _Loaded] = {}
_lock = threading.RLock()


def plugin_paths(given: Sequence[str | os.PathLike[str]]) -> list[str]:
    paths = [os.path.abspath(os.path.expanduser(path)) for path in given]  # noqa: PTH100, PTH111
    for path in paths:
        if not path.endswith(".py") or not os.path.isfile(path):  # noqa: PTH113 (Path raises on an overlong name)
            raise InputError(f"--plugin: {path} is not a Python file.")
    return paths


def load_plugins(paths: Sequence[str]) -> None:
    """Makes these files and the installed plug-ins the ones in force, as they are now."""
    sources: dict[str, Callable[[], object]] = {
        point.value: point.load for point in entry_points(group=ENTRY_POINT_GROUP)
    }
    sources |= {path: partial(_run_file, Path(path)) for path in paths}
    with _lock:
        # All or none, since two plug-ins may share a helper.
        if list(_loaded) != list(sources) or any(_version(each.modules) != each.version for each in _loaded.values()):
            for source in list(_loaded):
                _unload(_loaded.pop(source))
            for source, load in sources.items():
                _loaded[source] = _load(source, load)


def loaded_versions() -> dict[str, str]:
    with _lock:
        return {source: each.version for source, each in _loaded.items()}


def plugin_sources() -> list[dict[str, bytes]]:
    """Pack each plug-in for another machine: its file by name, and then the helpers that it imported from beside it."""
    with _lock:
        files = {Path(source): each.modules.values() for source, each in _loaded.items() if source.endswith(".py")}
    return [
        {
            file.relative_to(own.parent).as_posix(): file.read_bytes()
            for file in (own, *helpers)
            if file.is_relative_to(own.parent)
        }
        for own, helpers in files.items()
    ]


def failure_in(error: BaseException) -> str:
    """The error, and the last line of the user's own code that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(Path(frame.filename))]
    place = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _load(source: str, load: Callable[[], object]) -> _Loaded:
    before, architectures, methods = set(sys.modules), dict(ARCHITECTURES), dict(METHODS)
    failure = None
    try:
        with _from_source():
            load()
    except (Exception, SystemExit) as error:  # a training script may parse its arguments when imported
        failure = error
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in set(sys.modules) - before}
    package = source.partition(":")[0].partition(".")[0]
    own = {name: Path(file) for name, file in files.items() if isinstance(file, str) and file.endswith(".py")}
    own = {name: file for name, file in own.items() if _is_users(file) or name.partition(".")[0] == package}
    loaded = _Loaded(
        own,
        _version(own),
        [name for name, each in ARCHITECTURES.items() if architectures.get(name) is not each],
        [name for name, each in METHODS.items() if methods.get(name) is not each],
    )
    if failure or (source.endswith(".py") and not loaded.architectures and not loaded.methods):
        _unload(loaded)
        cause = failure_in(failure) if failure else 'it marks nothing with @method("name") or @architecture("name")'
        raise InputError(f"The plug-in {source} cannot be loaded: {cause}.") from failure
    version = "".join(each.version for each in (*_loaded.values(), loaded))
    for name in loaded.architectures:
        ARCHITECTURES[name] = replace(ARCHITECTURES[name], version=version)
    return loaded


def _unload(loaded: _Loaded) -> None:
    for table, names in (
        (sys.modules, loaded.modules),
        (ARCHITECTURES, loaded.architectures),
        (METHODS, loaded.methods),
    ):
        for name in names:
            table.pop(name, None)


def _run_file(path: Path) -> None:
    """Like a script, it can import what lies beside it."""
    module = ModuleType(f"unlearn_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path[:] = [str(path.parent), *(folder for folder in sys.path if folder != str(path.parent))]
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)


@contextmanager
def _from_source() -> Iterator[None]:
    """Python would trust a helper's bytecode after an edit of the same length within the same second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    importlib.invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.dont_write_bytecode = before


def _is_users(file: Path) -> bool:
    shared = (Path(sysconfig.get_path("stdlib")), PACKAGE)
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    return file.is_absolute() and not is_installed and not any(map(file.is_relative_to, shared))


def _version(modules: dict[str, Path]) -> str:
    contents = sorted(file.read_bytes() if file.exists() else b"" for file in modules.values())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]
