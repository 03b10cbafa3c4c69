"""Whether what an exported file holds is safe to keep, and to show. It may come from anyone."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from unlearn_core.data import limits
from unlearn_core.errors import DamagedRun
from unlearn_core.spec.audit import Verdict
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.store.archive.contents import Record, RunId
from unlearn_core.store.files import Folder
from unlearn_core.store.rows import LOST_TRACES, result_of
from unlearn_core.store.run_files import is_result
from unlearn_core.store.trials import TRIALS_FILE, read_trials

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)\..*")
_NETWORK_PATH = re.compile(r"[\\/]{2,}(?=[^\\/])|\\\?\?\\")


class Unfit(Exception):
    """Says what is wrong with the file, in a few words."""


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Data(_Strict):
    source: str


class _Model(_Strict):
    run: RunId | None = None


def _known_kind(kind: str) -> str:
    if kind not in KIND_SCHEMAS:
        raise ValueError("no such kind of run is known")
    return kind


class _Spec(_Strict):
    """What every list of runs relies on. The full checks are for new specs, and would need the run's plug-ins."""

    kind: Annotated[str, AfterValidator(_known_kind)]
    seed: int
    device: str
    data: _Data
    model: _Model = _Model()


class _Summary(_Strict):
    verdict: Verdict | None = None
    runs: list[RunId] = []


def vetted(records: list[Record]) -> list[Record]:
    seen: set[str] = set()
    for record in records:
        if record.id in seen or (record.parent not in seen if seen else record.parent):
            raise Unfit("its runs are not one run and those inside it")
        seen.add(record.id)
        if unfit := [name for name in record.files if not is_result(name) or _WINDOWS_DEVICES.fullmatch(name)]:
            raise Unfit(f"a run has no file {unfit[0]}")
        if not _can_be_listed(record):
            raise Unfit(f"the record of run {record.id} is not sound")
    return [record.model_copy(update={"spec": _kept_offline(record.spec)}) for record in records]


def vet_file(path: Path) -> None:
    """Reads as little as tells that it is of its kind, and that reading it whole would not fill the memory."""
    from pyarrow import parquet

    try:
        if path.suffix == ".parquet":
            about = parquet.read_metadata(path)
            groups = [about.row_group(number) for number in range(about.num_row_groups)]
            columns = [group.column(number) for group in groups for number in range(group.num_columns)]
            cells = max(about.num_rows * about.num_columns, sum(column.num_values for column in columns))
            if cells > limits.CELLS or sum(it.total_uncompressed_size for it in columns) > limits.TABLE_BYTES:
                raise Unfit(f"its table {path.name} is too large")
        elif path.suffix == ".safetensors":
            Folder(path.parent).read_notes(path.stem)
        elif path.name == TRIALS_FILE:
            read_trials(Folder(path.parent))
        else:
            json.loads(path.read_bytes())
    except Unfit:
        raise
    except Exception:  # each format has errors of its own
        raise Unfit(f"its file {path.name} cannot be read") from None


def _can_be_listed(record: Record) -> bool:
    try:
        run = result_of({**record.row(), "progress": None})
        _Spec.model_validate(run.spec)
        _Summary.model_validate(run.summary)
        json.dumps(run.spec, allow_nan=False)
        run.model_dump_json()  # fails on text that is not Unicode
    except (DamagedRun, ValueError):
        return False
    has_both = run.metrics.get("unlearned", {}).keys() <= run.metrics.get("original", {}).keys()
    return has_both and LOST_TRACES not in run.warnings


def _kept_offline(value: Any) -> Any:
    """Screens look for a run's data. That must not start a download, or make Windows log in to a stranger's share."""
    if isinstance(value, dict):
        return {key: False if key == "download" else _kept_offline(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_kept_offline, value))
    return value[found.end() :] if isinstance(value, str) and (found := _NETWORK_PATH.match(value)) else value
