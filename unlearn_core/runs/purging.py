"""Removing a request's samples from the caches, and finding the stored models that still saw them. Free of torch."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from unlearn_core.data.sources import source_name
from unlearn_core.errors import DamagedRun, InputError, LabError, RunError
from unlearn_core.ledger.folder import LedgerFolder, ledger_names
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.spec.data import BUILT_IN_SOURCES, DOWNLOADABLE_SOURCES
from unlearn_core.spec.language import BIOGRAPHIES
from unlearn_core.store.disk import listing, size_of
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import Cleared
from unlearn_core.store.origins import Origin, holds_plain_ids, never_saw, origin_in
from unlearn_core.store.result import Result
from unlearn_core.store.run_folders import DERIVED
from unlearn_core.wording import counted, some_of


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


NOT_TOUCHED = (
    "A purge does not touch source files, uploads, downloads, checkpoints, exported files or backups. The listed runs "
    "keep their weights, the samples' ids with figures for each, and on text the texts: delete a run to remove those. "
    "While the source holds the samples, running or opening a run on it caches them again."
)


@dataclass
class Purge:
    run: str
    samples: int = 0
    sources: list[str] = field(default_factory=list)
    entries: list[Path] = field(default_factory=list)  # of the cache
    derived: list[Path] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)  # the app's, which name the people or the samples
    models: list[Exposure] = field(default_factory=list)
    ledgers: list[Holding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # damaged runs and ledgers, which may have seen them too
    active: list[str] = field(default_factory=list)  # runs that would put them back

    @property
    def size(self) -> int:
        return size_of(*self.entries, *self.derived)

    def contents(self) -> str:
        pictures = " and the data's landscapes and attributions" * bool(self.derived)
        stages = counted(len(self.entries), "cached stage")
        stages += f", {counted(len(self.drafts), 'draft')} that may name them" * bool(self.drafts)
        return f"{stages}{pictures}, for a request of {counted(self.samples, 'sample')}"

    def model_table(self) -> list[list[str]]:
        """Return the models as rows of text, with a header."""
        rows = [[it.run, it.model, f"{it.saw:,}", f"{it.asked_to_forget:,}", it.name] for it in self.models]
        return [["Run", "Model", "Saw", "Asked to forget", "Name"], *rows]

    def remarks(self) -> list[str]:
        held = [
            f"The ledger '{it.ledger}' still holds {counted(it.rows, 'row')} of them. Delete those there, by their ids."
            for it in self.ledgers
        ]
        unchecked = f"These are damaged, and may have seen them too: {some_of(self.unchecked)}."
        return [*held, *[unchecked] * bool(self.unchecked)]


def planned_purge(store: Store, run_id: str) -> Purge:
    """Changes nothing. The request of a comparison or a study is that of all the runs inside it."""
    plan, runs = Purge(store.runs.get(run_id).id), store.runs.newest()
    plan.unchecked = sorted(set(store.runs.ids()) - {run.id for run in runs})
    origins = {entry: origin_in(entry) for entry in store.cache.entries()}
    known = [*map(_origin_of, runs), *filter(None, origins.values())]
    looked_at = set(plan.unchecked)
    for source, ids in _requests(store, plan.run).items():
        sources = _with_copies(source, known)
        alike = [run for run in runs if _origin_of(run).source in sources]
        plan.samples += len(ids)
        plan.sources += sorted(sources)
        plan.active += [run.id for run in alike if run.active]
        looked_at |= {run.id for run in alike}
        for entry, origin in origins.items():
            if entry not in plan.entries and (not origin or (origin.source in sources and not never_saw(entry, ids))):
                plan.entries.append(entry)
        for run in alike:
            try:
                plan.models += exposures(store, run, ids)
            except DamagedRun:
                plan.unchecked.append(run.id)
        plan.ledgers += holdings(store, sources, ids, plan.unchecked)
    plan.drafts = _drafts_naming(store, plan.run)
    plan.derived = [path for each in sorted(looked_at) for path in listing(store.runs.folders.path(each) / DERIVED)]
    return plan


def purge(store: Store, run_id: str) -> tuple[Purge, int]:
    """What it found, and the bytes that it freed."""
    store.require_writable()
    plan = planned_purge(store, run_id)
    if plan.active:
        raise RunError(
            f"Nothing was purged: run {plan.active[0]} is under way on this data, and would put the samples back. "
            "Wait for it, or cancel it first."
        )
    store.drafts.discard(plan.drafts)
    cleared = Cleared()
    cleared.remove(plan.entries, store.cache.discard)
    cleared.remove(plan.derived)
    if stayed := cleared.in_use:
        raise RunError(
            f"The purge is not complete: {stayed[0]} is in use. Close the app and end any run, then purge again."
        )
    return plan, cleared.freed


def delete_run(store: Store, run_id: str) -> None:
    """Delete a run and those inside it. A purge needs a run, so the last one on a user's data takes its cache along.

    The drafts that name its people go too.
    """
    sources = {_origin_of(run).source for run in store.runs.several([run_id]) if _is_on_own_data(run)}
    drafts = _drafts_naming(store, run_id) if sources else []
    store.runs.delete(run_id)
    store.drafts.discard(drafts)
    if not sources:
        return
    in_use = {_origin_of(run).source for run in store.runs.newest()}
    for entry in store.cache.entries():
        origin = origin_in(entry)
        if origin and origin.source in sources and (origin.source not in in_use or holds_plain_ids(entry)):
            store.cache.discard(entry)


def _drafts_naming(store: Store, run_id: str) -> list[str]:
    found: set[str] = set()
    for run in store.runs.several(row["id"] for row in store.runs.family(run_id)):
        request = run.spec.get("forget", {})
        lists = (request.get(form) for form in ("subjects", "ids", "classes"))
        names = {name for listed in lists if isinstance(listed, list) for name in listed}
        with suppress(DamagedRun):
            files = store.runs.files(run.id)
            for table in map(files.read_table, filter(files.has, ("forgotten", "samples"))):
                names.update(name for column in ("id", "subject") if column in table for name in table[column])
        if names := names - {""}:
            are_people = bool(run.provenance.get("classes_are_people"))
            found.update(store.drafts.naming(names, run.spec["data"]["source"], of_classes=are_people))
    return sorted(found)


def _is_on_own_data(run: Result) -> bool:
    return run.spec["data"]["source"] not in (*BUILT_IN_SOURCES, *DOWNLOADABLE_SOURCES, BIOGRAPHIES)


def _requests(store: Store, run_id: str) -> dict[str, set[str]]:
    """The forgotten ids, by source."""
    found = defaultdict[str, set[str]](set)
    for run in store.runs.several(row["id"] for row in store.runs.family(run_id)):
        if (files := store.runs.files(run.id)).has("forgotten") and len(ids := files.read_table("forgotten")["id"]):
            found[_origin_of(run).source].update(ids)
    if not found:
        raise InputError(f"Run {run_id} has recorded no forgotten samples. Give a run that was asked to forget some.")
    return found


def _origin_of(run: Result) -> Origin:
    digest = run.provenance.get("inputs_digest") or run.provenance.get("data_digest", "")
    return Origin(source_name(run.spec["data"]["source"], run.spec["seed"]), str(digest))


def _with_copies(source: str, known: list[Origin]) -> set[str]:
    """Sources that ever held the very same samples are one."""
    sources = {source}
    while True:
        digests = {origin.digest for origin in known if origin.source in sources} - {""}
        if (more := {origin.source for origin in known if origin.digest in digests}) <= sources:
            return sources
        sources |= more
