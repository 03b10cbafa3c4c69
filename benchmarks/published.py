"""A published model forgets an ImageNet class from ten photographs. What happens to its other answers?

python -m benchmarks.published --data FOLDER [--models NAME...] [--methods NAME...] [--classes NAME...]
"""

import argparse
import sys
import tempfile
import zipfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import own_store, print_table
from unlearn_core import run

# An ImageNet class, and the action of BAR whose training photographs often show it.
_ACTIONS = {"racer": "racing", "scuba diver": "diving"}
_MODELS = ["hf/microsoft/resnet-50", "hf/google/vit-base-patch16-224"]
_PHOTOGRAPHS, _UNRELATED = 10, 60


def unpack(data: Path, name: str, folder: Path) -> None:
    with zipfile.ZipFile(data / "bar-128.zip") as archive:
        files = np.random.default_rng(0).permutation(sorted(f for f in archive.namelist() if "train/" in f[:-1]))
        is_own = np.array([Path(file).name.startswith(_ACTIONS[name]) for file in files])
        for place, chosen in ((f"photos/{name}", files[is_own][:_PHOTOGRAPHS]), ("other", files[~is_own][:_UNRELATED])):
            (folder / place).mkdir(parents=True)
            for file in chosen:
                (folder / place / Path(file).name).write_bytes(archive.read(file))


def measured(data: Path, model: str, name: str, method: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        unpack(data, name, Path(folder))
        result = run(
            {
                "data": {"source": f"{folder}/photos", "unrelated": f"{folder}/other"},
                "model": {"architecture": model, "pretrained": True},
                "forget": {"classes": [name]},
                "method": {"name": method},
            }
        )
    print(repr(result), *result.warnings, sep="\n", file=sys.stderr)
    row = {"Model": f"`{model.rpartition('/')[2]}`", "Class": name, "Method": f"`{method}`"}
    for title, key in (("Given", "forget_train_accuracy"), ("Held out", "forget_accuracy")):
        row[title] = " to ".join(f"{100 * (result.metrics[role][key] or 0):.0f}" for role in ("original", "unlearned"))
    summary = result.summary
    return row | {
        "Drift": f"{100 * summary['drift']:.0f}",
        "Seconds": f"{result.seconds['unlearn']:.0f}",
        "Outcome": summary["outcome"].partition(":")[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder with bar-128.zip")
    parser.add_argument("--models", nargs="+", default=_MODELS)
    parser.add_argument("--classes", nargs="+", choices=_ACTIONS, default=list(_ACTIONS))
    parser.add_argument("--methods", nargs="+", default=["delete", "cupid"])
    args = parser.parse_args()
    with own_store():
        print_table([measured(args.data, *case) for case in product(args.models, args.classes, args.methods)])


if __name__ == "__main__":
    main()
