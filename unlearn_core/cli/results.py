"""The commands that read a stored run."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path

from unlearn_core.cli.output import print_json, print_result, writing_out
from unlearn_core.cli.plugins import load_given_plugins
from unlearn_core.cli.text import printable, runs_text
from unlearn_core.errors import DamagedRun, InputError
from unlearn_core.spec.model import hub_name
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import check_run
from unlearn_core.store.result import Result
from unlearn_core.store.rows import UNREADABLE
from unlearn_core.store.run_files import exported_ids, exported_weights


def runs(args: Namespace) -> None:
    stored = Store().runs
    before, results = stored.ids(), stored.newest()
    for run_id in sorted(set(before).intersection(stored.ids()) - {result.id for result in results}):
        print(f"Warning: {DamagedRun(run_id, UNREADABLE)}", file=sys.stderr)
    if args.json:
        fields = {"id", "name", "kind", "parent", "status", "created", "error", "metrics"}
        print_json([result.model_dump(mode="json", include=fields) for result in results])
    else:
        print(runs_text(results))


def show(args: Namespace) -> None:
    store = Store()
    result = store.runs.get(args.run)
    print_result(result, args.json)
    check_run(store, result.id, contents=False)


def table(args: Namespace) -> None:
    from unlearn_core.plots.table_text import FORMATS, people_text
    from unlearn_core.plots.tables import terms_of

    result = Store().runs.get(args.run)
    if args.by:
        from unlearn_core.api.stored_run import load_run

        print(people_text(load_run(result.id).table(args.by), args.format), end="")
        return
    terms = [each for each in terms_of(result) if args.terms in (None, each)]
    if not terms:
        raise InputError(f"Run {result.id} has no such table: it is a {result.status} run of kind {result.kind}.")
    print(FORMATS[args.format](result, terms, args.columns), end="")


def ids(args: Namespace) -> None:
    store = Store()
    result = store.runs.get(args.run)
    variant = _variant(result, args) if args.of == "memory" else None
    sys.stdout.buffer.write(exported_ids(store.runs.files(result.id), args.of, variant).encode())


def trial(args: Namespace) -> None:
    from unlearn_core.runs.tune.resume import trial_spec

    load_given_plugins(args)
    store = Store()
    sys.stdout.buffer.write(trial_spec(store.runs.get(args.run), args.number, store).to_toml().encode())


def weights(args: Namespace) -> None:
    store, out = Store(), Path(args.out).expanduser()
    result = store.runs.get(args.run)
    files = store.runs.files(result.id)
    is_of_the_hub = hub_name(result.spec.get("model", {}).get("architecture", "")) and files.has(args.of)
    if args.of in result.language_roles() or (is_of_the_hub and out.suffix != ".safetensors"):
        from unlearn_core.runs.inspections.exports import export

        export(store, result.id, args.of, str(out.absolute()))
        print(f"Wrote {out}", file=sys.stderr)
        return
    name = args.of if (variant := _variant(result, args)) is None or args.of != "unlearned" else variant
    if not files.has(name):
        raise InputError(f"Run {result.id} has no {args.of} model: it is a {result.status} run of kind {result.kind}.")
    if out.suffix != ".safetensors":
        raise InputError(f"--out: the weights are in the safetensors format, so end the name {out.name} with that.")
    content = exported_weights(files, name)
    with writing_out(out) as file:
        file.write(content)


def report(args: Namespace) -> None:
    from unlearn_core.api.stored_run import load_run

    out = Path(args.out).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out: the report is a web page, so end the name {out.name} with .html.")
    run = load_run(args.run)
    with warnings.catch_warnings(record=True) as caught:
        if args.record:
            run.record(out, include_names=args.include_samples)
        else:
            run.report(out, include_samples=args.include_samples)
    for warning in caught:
        print(printable(f"Warning: {warning.message}"), file=sys.stderr)
    print(f"Wrote {out}", file=sys.stderr)


def _variant(result: Result, args: Namespace) -> str | None:
    from unlearn_core.store.workspace import chosen_variant

    if result.kind == "continual":
        return chosen_variant(result, args.variant, "--variant")
    if args.variant:
        raise InputError(f"--variant: is for a continual run, and run {result.id} is of kind {result.kind}.")
    return None
