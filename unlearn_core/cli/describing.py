"""The commands that say what a run could be made of: data, and methods."""

import json
from argparse import Namespace

from unlearn_core.cli.plugins import load_given_plugins
from unlearn_core.cli.text import data_text, methods_text, texts_text
from unlearn_core.store.home import Store


def inspect(args: Namespace) -> None:
    from unlearn_core.data.description import describe
    from unlearn_core.monitor import TerminalMonitor
    from unlearn_core.problems.classification.validation import suggested_settings
    from unlearn_core.spec.language import BIOGRAPHIES, SMALL_TRANSFORMER
    from unlearn_core.spec.loading import load_spec, parse_override
    from unlearn_core.store.datasets import read_collection, read_source

    overrides, store = {**dict(map(parse_override, args.set)), "data.source": args.path}, Store()
    if args.text or args.path.lower().endswith((".json", ".jsonl")) or args.path == BIOGRAPHIES:
        found = read_collection(load_spec({"language": {"model": SMALL_TRANSFORMER}}, overrides), store).description()
        print(json.dumps(found, indent=2) if args.json else texts_text(found))
        return
    with TerminalMonitor() as display:
        spec = load_spec({}, overrides)
        source = read_source(spec.data, spec.seed, store, "never", display)
        if source.data.are_images:  # decoded at the size that a run would use, which then finds them ready
            spec = load_spec({}, {**suggested_settings(source), **overrides})
            source = read_source(spec.data, spec.seed, store, "always", display)
    print(json.dumps(describe(source), indent=2) if args.json else data_text(describe(source)))


def methods(args: Namespace) -> None:
    from unlearn_core.spec.methods import describe_methods

    load_given_plugins(args)
    print(json.dumps(describe_methods(), indent=2) if args.json else methods_text(describe_methods()))
