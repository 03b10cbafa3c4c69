"""The command that ranks a model's training samples by how suspect they are."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from unlearn_core.cli.output import writing_out
from unlearn_core.cli.plugins import load_given_plugins
from unlearn_core.cli.text import aligned
from unlearn_core.errors import InputError
from unlearn_core.store.home import Store
from unlearn_core.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from unlearn_core.runs.inspections.reopening import ReopenedRun
    from unlearn_core.spec.inspections import Suspicion

_PRINTED = 20


def suspects(args: Namespace) -> None:
    if args.top is not None and args.top < 1:
        raise InputError("--top: should be 1 or more.")
    load_given_plugins(args)
    with redirect_stdout(sys.stderr):
        run_id, table = _ranked(args)
    chosen = table.head(args.top) if args.top else table[table["flagged"]]
    if args.out:
        with writing_out(Path(args.out).expanduser()) as file:
            file.write("".join(f"{name}\n" for name in chosen["id"]).encode())
    if args.json:
        print(json.dumps({"run": run_id, "searched": len(table), "suspects": chosen.to_dict("records")}, indent=2))
        return
    shown = (chosen if len(chosen) else table).head(_PRINTED).drop(columns="flagged").round(2).astype(str)
    print("\n".join(aligned([list(shown.columns.str.capitalize()), *shown.to_numpy().tolist()])))
    print(f"\n{int(table['flagged'].sum()):,} of {counted(len(table), 'sample')} stand out. See them in run {run_id}.")
    if args.out:
        print(f"Wrote {counted(len(chosen), 'id')} to {args.out}. Look at those samples before you remove them.")


def _ranked(args: Namespace) -> tuple[str, "pd.DataFrame"]:
    from unlearn_core.api.running import run_here
    from unlearn_core.monitor import TerminalMonitor
    from unlearn_core.spec.kinds import tables_unused_by
    from unlearn_core.spec.loading import load_spec, parse_override

    given = load_spec(args.spec, dict(map(parse_override, args.set))).written()
    kept = {name: table for name, table in given.items() if name not in tables_unused_by("suspects")}
    run_id = run_here(load_spec({**kept, "kind": "suspects"})).id

    from unlearn_core.runs.inspections.reopening import reopen
    from unlearn_core.runs.inspections.suspects import table_of

    opened = reopen(Store(), run_id)
    with TerminalMonitor() as display:
        table = table_of(opened, _question(args, opened), display)
    return run_id, table.sort_values("score", ascending=False, kind="stable")


def _question(args: Namespace, opened: "ReopenedRun") -> "Suspicion":
    from unlearn_core.data.id_lists import ListOptions
    from unlearn_core.data.listed import listed_samples
    from unlearn_core.runs.inspections.suspects import mistakes_in
    from unlearn_core.spec.inspections import Suspicion
    from unlearn_core.spec.loading import load_spec

    if not (names := args.wrong or args.like):
        return Suspicion()
    if args.wrong and (part := names[0].partition(":")[0]) in opened.sets():
        return Suspicion(question="wrong", ids=mistakes_in(opened, part) if names == [f"{part}:"] else names)
    key, data = "--wrong" if args.wrong else "--like", opened.data
    listed = load_spec({"forget": {"ids": names if len(names) > 1 else names[0]}}).forget.ids
    found = listed_samples(
        listed, data, key, data.splits["test" if args.wrong else "train"], ListOptions(data.encoding)
    )
    found.require_one_reading()
    if found.unknown:
        raise InputError(f"{key}: {found.complaint}")
    return Suspicion(question="wrong" if args.wrong else "like", ids=list(found.rows))
