"""One function for each command. Heavy modules are imported by the commands that need them."""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from unlearn_core.cli.text import data_text, estimate_text, methods_text, result_text, runs_text, texts_text
from unlearn_core.errors import InputError, RunError
from unlearn_core.store.exports import exported_ids, exported_weights
from unlearn_core.store.files import replacing
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result

if TYPE_CHECKING:
    from unlearn_core.spec.run_spec import Spec

_CANCEL_WAIT_SECONDS = 15


def serve(args: Namespace) -> None:
    from unlearn_core.ui.server import serve_app

    serve_app(args.address, args.port, _load_plugins(args), open_browser=not args.no_browser, classroom=args.classroom)


def prepare(args: Namespace) -> None:
    from unlearn_core.cli.preparing import prepare_lessons

    prepare_lessons(args.lessons, _load_plugins(args))


def run(args: Namespace) -> None:
    from unlearn_core.experiments.launch import checked, run_here
    from unlearn_core.spec.loading import load_spec, parse_override
    from unlearn_core.worker.client import submit

    plugins = _load_plugins(args)
    spec = load_spec(args.spec, dict(map(parse_override, args.set)))
    if args.estimate:
        _estimate(spec, args.json)
    elif args.detach:
        _detach(lambda store: submit(store, checked(spec, store), plugins, args.ray), args)
    else:
        _carry_out(lambda started: run_here(spec, started, args.ray), args.json)


def resume(args: Namespace) -> None:
    from unlearn_core.experiments.launch import resume_here
    from unlearn_core.worker.client import resubmit

    plugins = _load_plugins(args)
    if args.detach:
        _detach(lambda store: resubmit(store, store.runs.get(args.run), args.trials, plugins, args.ray), args)
    else:
        _carry_out(lambda started: resume_here(args.run, args.trials, started, args.ray), args.json)


def trial(args: Namespace) -> None:
    from unlearn_core.experiments.tuning.sequels import trial_spec

    _load_plugins(args)
    store = Store()
    sys.stdout.buffer.write(trial_spec(store.runs.get(args.run), args.number, store).to_toml().encode())


def _carry_out(work: Callable[[Callable[[str], None]], object], as_json: bool) -> None:
    """`work` is told whom to give the run's id."""
    started: list[str] = []
    try:
        with redirect_stdout(sys.stderr):  # whatever a library prints must not end up in the JSON
            work(started.append)
    finally:
        for run_id in started:
            result = Store().runs.get(run_id)
            if as_json or result.status == "done":
                _print(result, as_json)
            if result.kind == "tune" and result.status == "cancelled":
                print(f"Its trials are kept. Go on with `unlearn-lab resume {run_id}`.", file=sys.stderr)


def _detach(enqueue: Callable[[Store], str], args: Namespace) -> None:
    from unlearn_core.experiments.cluster.address import check_address

    store = Store()
    check_address(args.ray)
    with redirect_stdout(sys.stderr):
        run_id = enqueue(store)
    print(f"Queued. Follow it with `unlearn-lab watch {run_id}`, or stop it with `cancel`.", file=sys.stderr)
    _print(store.runs.get(run_id), True) if args.json else print(run_id)


def _estimate(spec: "Spec", as_json: bool) -> None:
    from unlearn_core.experiments.launch import estimate_here

    with redirect_stdout(sys.stderr):
        cost = estimate_here(spec)
    print(json.dumps({**asdict(cost), "seconds": cost.seconds}, indent=2) if as_json else estimate_text(cost))


def watch(args: Namespace) -> None:
    from unlearn_core.cli.jobs import follow

    store = Store()
    result = follow(store, store.runs.get(args.run).id)
    _print(result, args.json)
    if result.status != "done":
        raise RunError(f"Run {result.id} {'failed' if result.status == 'failed' else f'was {result.status}'}.")


def cancel(args: Namespace) -> None:
    from unlearn_core.cli.jobs import follow

    store, deadline = Store(), time.monotonic() + _CANCEL_WAIT_SECONDS
    run_id = store.runs.get(args.run).id
    store.runs.cancel(run_id)
    result = follow(store, run_id, until=lambda: time.monotonic() > deadline)
    outcome = "was asked to stop, and has not yet" if result.active else f"is {result.status}"
    _print(result, True) if args.json else print(f"Run {run_id} {outcome}.")


def ids(args: Namespace) -> None:
    store = Store()
    result = store.runs.get(args.run)
    variant = _variant(result, args) if args.of == "memory" else None
    sys.stdout.buffer.write(exported_ids(store.runs.files(result.id), args.of, variant).encode())


def inspect(args: Namespace) -> None:
    from unlearn_core.data.description import describe
    from unlearn_core.experiments.datasets import read_collection, read_source
    from unlearn_core.experiments.suggestions import suggested_settings
    from unlearn_core.experiments.terminal import TerminalMonitor
    from unlearn_core.spec.language import BIOGRAPHIES, SMALL_TRANSFORMER
    from unlearn_core.spec.loading import load_spec, parse_override

    overrides, store = {**dict(map(parse_override, args.set)), "data.source": args.path}, Store()
    if args.text or args.path.lower().endswith((".json", ".jsonl")) or args.path == BIOGRAPHIES:
        found = read_collection(load_spec({"language": {"model": SMALL_TRANSFORMER}}, overrides), store).description()
        print(json.dumps(found, indent=2) if args.json else texts_text(found))
        return
    with TerminalMonitor() as display:
        spec = load_spec({}, overrides)
        source = read_source(spec.data, spec.seed, store, "never", display)
        if source.data.features is None:  # decoded at the size that a run would use, which then finds them ready
            spec = load_spec({}, {**suggested_settings(source), **overrides})
            source = read_source(spec.data, spec.seed, store, "always", display)
    print(json.dumps(describe(source), indent=2) if args.json else data_text(describe(source)))


def runs(args: Namespace) -> None:
    results = Store().runs.newest()
    if args.json:
        fields = {"id", "name", "kind", "parent", "status", "created", "error", "metrics"}
        print(json.dumps([result.model_dump(mode="json", include=fields) for result in results], indent=2))
    else:
        print(runs_text(results))


def show(args: Namespace) -> None:
    _print(Store().runs.get(args.run), args.json)


def weights(args: Namespace) -> None:
    store, out = Store(), Path(args.out).expanduser()
    result = store.runs.get(args.run)
    files = store.runs.files(result.id)
    if args.of in result.language_roles():
        from unlearn_core.experiments.language.reopening import export

        export(store, result.id, args.of, str(out.absolute()))
        print(f"Wrote {out}", file=sys.stderr)
        return
    name = args.of if (variant := _variant(result, args)) is None or args.of != "unlearned" else variant
    if not files.has(name):
        raise InputError(f"Run {result.id} has no {args.of} model: it is a {result.status} run of kind {result.kind}.")
    if out.suffix != ".safetensors":
        raise InputError(f"--out: the weights are in the safetensors format, so end the name {out.name} with that.")
    _write(out, exported_weights(files, name))


def report(args: Namespace) -> None:
    from unlearn_core.report.page import report_html

    out = Path(args.out).expanduser()
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out: the report is a web page, so end the name {out.name} with .html.")
    _write(out, report_html(Store(), args.run, with_samples=args.include_samples).encode())


def table(args: Namespace) -> None:
    from unlearn_core.plots.table_text import FORMATS
    from unlearn_core.plots.tables import terms_of

    result = Store().runs.get(args.run)
    terms = [each for each in terms_of(result) if args.terms in (None, each)]
    if not terms:
        raise InputError(f"Run {result.id} has no such table: it is a {result.status} run of kind {result.kind}.")
    print(FORMATS[args.format](result, terms, args.columns), end="")


def methods(args: Namespace) -> None:
    from unlearn_core.spec.methods import describe_methods

    _load_plugins(args)
    print(json.dumps(describe_methods(), indent=2) if args.json else methods_text(describe_methods()))


def ledger(args: Namespace) -> None:
    from unlearn_core.cli import ledgers

    if args.action == "create":
        _load_plugins(args)
    getattr(ledgers, "list_all" if args.action == "list" else args.action)(args)


def _variant(result: Result, args: Namespace) -> str | None:
    from unlearn_core.experiments.continual.bridge import chosen_variant

    if result.kind == "continual":
        return chosen_variant(result, args.variant, "--variant")
    if args.variant:
        raise InputError(f"--variant: is for a continual run, and run {result.id} is of kind {result.kind}.")
    return None


def _write(out: Path, content: bytes) -> None:
    try:
        with replacing(out) as temporary:
            temporary.write_bytes(content)
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written: {error.strerror}.") from None
    print(f"Wrote {out}", file=sys.stderr)


def _load_plugins(args: Namespace) -> list[str]:
    from unlearn_core.spec.plugin_loading import load_plugins, plugin_paths

    paths = plugin_paths([*args.app_plugins, *getattr(args, "plugins", [])])
    load_plugins(paths)
    return paths


def _print(result: Result, as_json: bool) -> None:
    # Through json.dumps, whose output is ASCII and so survives any console's encoding.
    print(json.dumps(json.loads(result.model_dump_json()), indent=2) if as_json else result_text(result))
