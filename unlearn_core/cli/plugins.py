"""`--plugin`, which may come before a command or after it."""

from argparse import Namespace


def load_given_plugins(args: Namespace) -> list[str]:
    from unlearn_core.spec.plugin_loading import load_plugins, plugin_paths

    paths = plugin_paths([*args.app_plugins, *getattr(args, "plugins", [])])
    load_plugins(paths)
    return paths
