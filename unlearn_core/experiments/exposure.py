"""Which stored models were trained on given samples, and which ledgers still hold them. Free of torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unlearn_core.errors import LabError
from unlearn_core.experiments.origins import source_name
from unlearn_core.ledger.folder import LedgerFolder, ledger_names
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


@dataclass(frozen=True)
class Exposure:
    run: str
    name: str
    model: str  # a role, `backbone` for a head's network, or a continual run's variant
    saw: int
    asked_to_forget: int  # of those


@dataclass(frozen=True)
class Holding:
    ledger: str
    rows: int


def exposures(store: Store, run: Result, ids: set[str]) -> Iterator[Exposure]:
    """Unlearning does not undo having seen a sample. Only a model that was trained anew without it has not."""
    files = store.runs.files(run.id)
    if files.has("splits"):
        splits = files.read_table("splits")
        trained = ids.intersection(splits["id"][splits["split"] == "train"])
        forgotten = trained.intersection(files.read_table("forgotten")["id"]) if files.has("forgotten") else set()
    else:  # a head of the user's own, which is said to have been trained on the whole source
        trained = forgotten = ids
    variants = [path.stem.removeprefix("attacked-") for path in sorted(files.path.glob("attacked-*"))]
    for model in filter(files.has, ["original", "backbone", "unlearned", "retrained", *variants]):
        is_anew = model == "retrained" or (model == "unlearned" and run.spec.get("method", {}).get("name") == "retrain")
        if saw := trained - forgotten if is_anew else trained:
            yield Exposure(run.id, run.name, model, len(saw), len(saw & forgotten) if model == "unlearned" else 0)


def holdings(store: Store, sources: set[str], ids: set[str], unchecked: list[str]) -> Iterator[Holding]:
    """A ledger knows its source by the file's name alone. Those that cannot be read are added to `unchecked`."""
    names = {Path(source).name for source in sources}
    for name in ledger_names(store.ledgers):
        folder = LedgerFolder(store.ledgers, name)
        try:
            if source_name(folder.book().terms.source, 0) in names and (
                held := ids.intersection(kept_rows(folder).ids)
            ):
                yield Holding(name, len(held))
        except LabError:
            unchecked.append(name)
