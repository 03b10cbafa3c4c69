"""One function for each action of `unlearn-lab ledger`. Those that only read load no torch."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from unlearn_core.cli.output import print_either
from unlearn_core.cli.plugins import load_given_plugins
from unlearn_core.cli.text import aligned, printable
from unlearn_core.errors import Ambiguous, InputError, RunError
from unlearn_core.ledger import certificate
from unlearn_core.ledger.folder import Damaged, LedgerFolder, ledger_names
from unlearn_core.ledger.overview import overview, request_table, terms_sentence
from unlearn_core.store.home import Store
from unlearn_core.wording import counted


def ledger(args: Namespace) -> None:
    actions = {"create": create, "delete": delete, "export": export, "verify": verify, "show": show, "discard": discard}
    actions.get(args.action, list_all)(args)


def create(args: Namespace) -> None:
    from unlearn_core.api.ledgers import create_ledger
    from unlearn_core.spec.loading import parse_override

    load_given_plugins(args)
    with redirect_stdout(sys.stderr):
        made = create_ledger(args.name, args.source, dict(map(parse_override, args.set)))
    for warning in made.warnings:
        print(printable(f"Warning: {warning}"), file=sys.stderr)
    show(args)


def delete(args: Namespace) -> None:
    if bool(args.ids) == bool(args.file):
        raise InputError("Give the ids or the people to delete, or --file with a file that lists them.")
    _folder(args).book()
    from unlearn_core.api.ledgers import open_ledger

    ids = args.ids or Path(args.file).expanduser()
    options = {key: getattr(args, key) for key in ("by", "column", "encoding", "allow_empty_class")}
    try:
        receipt = open_ledger(args.name).delete(ids, **options)
    except Ambiguous as doubt:
        raise Ambiguous(f"--{doubt.key}", doubt.cause, doubt.choices) from None
    print_either(args.json, receipt.model_dump(), [receipt.sentence()])


def export(args: Namespace) -> None:
    out = Path(args.out).expanduser()
    print(f"Wrote {out} and {certificate.export(_folder(args), out)}", file=sys.stderr)


def verify(args: Namespace) -> None:
    from unlearn_core.ledger import checking
    from unlearn_core.models.devices import CPU

    found = checking.verify(_folder(args), CPU)
    print_either(args.json, found.model_dump(), [found.sentence()])
    if not found.ok:
        raise RunError(f"The ledger '{args.name}' does not verify.")


def show(args: Namespace) -> None:
    book = _folder(args).sound_book()
    table = request_table(book)
    lines = [f"{args.name}: {terms_sentence(book)}", *(aligned(table) if book.last.request else [])]
    print_either(args.json, overview(args.name, book), [*lines, "", *certificate.scope_of(book)])


def discard(args: Namespace) -> None:
    _folder(args).discard()
    print(f"Discarded the ledger '{args.name}'.", file=sys.stderr)


def list_all(args: Namespace) -> None:
    root, found = Store().ledgers, {}
    for name in ledger_names(root):
        try:
            last = LedgerFolder(root, name).book().last
            found[name] = {"requests": last.request, "rows": last.rows_left}
        except Damaged:
            found[name] = {}
    lines = [
        f"{name}: {counted(of['rows'], 'row')} after {counted(of['requests'], 'request')}" if of else f"{name}: damaged"
        for name, of in found.items()
    ]
    values = [{"name": name, "requests": None, "rows": None, **of} for name, of in found.items()]
    print_either(args.json, values, lines or ["No ledgers yet. Try: unlearn-lab ledger create clothes fashion"])


def _folder(args: Namespace) -> LedgerFolder:
    return LedgerFolder(Store().ledgers, args.name)
