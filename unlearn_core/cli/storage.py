"""The commands that look after the store."""

import sys
import textwrap
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from unlearn_core.cli.output import print_either, writing_out
from unlearn_core.cli.text import aligned
from unlearn_core.errors import InputError
from unlearn_core.store.archive.contents import PRIVATE, export_run
from unlearn_core.store.archive.reading import import_run
from unlearn_core.store.disk import bytes_text
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import clear_caches
from unlearn_core.wording import counted


def clear(args: Namespace) -> None:
    cleared = clear_caches(Store(), uploads=args.uploads)
    print_either(args.json, {"freed_bytes": cleared.freed, "in_use": len(cleared.in_use)}, [cleared.sentence()])


def purge(args: Namespace) -> None:
    from unlearn_core.runs import purging

    done, freed = purging.purge(Store(), args.run)
    values = {
        "run": done.run,
        "samples": done.samples,
        "sources": done.sources,
        "removed": {"stages": len(done.entries), "derived_files": len(done.derived), "bytes": freed},
        "models": list(map(asdict, done.models)),
        "ledgers": list(map(asdict, done.ledgers)),
        "unchecked": done.unchecked,
        "not_touched": purging.NOT_TOUCHED,
    }
    lines = [f"Purged {done.contents()}. That freed {bytes_text(freed)}.", ""]
    if done.models:
        lines += ["These stored models still saw them:", *aligned(done.model_table()), ""]
    print_either(args.json, values, [*lines, *done.remarks(), *textwrap.wrap(purging.NOT_TOUCHED, 110)])


def delete(args: Namespace) -> None:
    from unlearn_core.runs.purging import delete_run

    store = Store()
    runs = store.runs
    run_id = runs.full_id(args.run)
    if (whole := runs.outermost(run_id)) != run_id:
        raise InputError(f"Run {run_id} is part of run {whole}, which needs it. Delete that one, with all inside it.")
    others = len(runs.family(run_id)) - 1
    delete_run(store, run_id)
    inside = f", and the {counted(others, 'run')} inside it" * bool(others)
    print(f"Deleted run {run_id}{inside}.", file=sys.stderr)


def export(args: Namespace) -> None:
    store, out = Store(), Path(args.out).expanduser()
    if out.suffix.lower() != ".zip":
        raise InputError(f"--out: an exported run is a zip file, so end the name {out.name} with .zip.")
    with writing_out(out) as file:
        export_run(store, args.run, file)
    print(textwrap.fill(PRIVATE, 110), file=sys.stderr)


def import_(args: Namespace) -> None:
    path = Path(args.file).expanduser()
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        imported = import_run(Store(), file, path.name)
    print_either(args.json, imported._asdict(), [imported.sentence()])
