"""Makes tests/store/format-1.zip: a small store that every later version must open.

It was run once, for the first release. Running it again would replace the old store with one that proves nothing, so a
later format gets a fixture of its own: python -m scripts.make_format_fixture OUT.zip
"""

import getpass
import json
import os
import socket
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from unlearn_core import create_ledger, run
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.runs.heads import certified_scaling
from unlearn_core.store.archive.contents import export_run
from unlearn_core.store.home import Store

_DATA = {"data.classes": ["Trouser", "Sneaker", "Bag"], "data.train_per_class": 24, "data.image_size": 8}
_NETWORK = {**_DATA, "recipe.batch_size": 16, "recipe.epochs": 8, "reference.seeds": 1}
_LINEAR = {**_NETWORK, "model.architecture": "linear"}
_HEAD = {**_DATA, "head.dimension": 8}
_ASCENT = {"name": "gradient-ascent", "learning_rate": 1e-3, "steps": 5}
_RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "unlearn": ("cupid-fashion", {**_NETWORK, "method.steps": 5}),
    "audited": ("saul-fashion", {**_LINEAR, "method.steps": 5, "audit.level": "full", "audit.references": 3}),
    "explore": ("cupid-fashion", {**_LINEAR, "kind": "explore"}),
    "compare": (
        "compare-fashion",
        {**_LINEAR, "compare.methods": [_ASCENT, "none"], "compare.seeds": 1, "compare.terms": ["own"]},
    ),
    "tune": (
        "tune-fashion",
        {**_LINEAR, "method": _ASCENT, "tune.space": ["learning_rate"], "tune.trials": 3, "tune.confirm": 1},
    ),
    "continual": (
        "continual-fashion",
        {
            **_DATA,
            "data.classes": ["Trouser", "Coat", "Sneaker", "Bag"],
            "model.architecture": "linear",
            "recipe.batch_size": 8,
            **{"continual.tasks": 2, "continual.memory": 12, "continual.seeds": 1, "continual.baselines": False},
            **{"continual.variants": ["er+at+aflc+raer"], "continual.memory_sweep": [], "continual.attack_steps": 2},
            **{"continual.threshold": 2, "attack.steps": 2, "attack.queries": 5, "attack.samples": 20},
        },
    ),
    "source-free": ("source-free-fashion", {**_HEAD, "source_free.splits": 2, "source_free.sweeps": False}),
    "certified-scaling": (
        "certified-scaling",
        {"scaling.sizes": [40, 80], "scaling.repeats": 2, "scaling.calibration": 20},
    ),
    "certified-stream": ("certified-stream", {**_HEAD, "stream.requests": 3}),
}
_TEXT = {"recipe.epochs": 1, "reference.seeds": 1, "method.steps": 2, "text.evaluated": 8, "text.relearning_steps": 2}
# Where the text run's starting model is said to have been. It is not kept, as if it had since been moved.
_ELSEWHERE = "/example"


def tiny_language_model(folder: Path) -> dict[str, Any]:
    """Even the built-in one takes megabytes."""
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    letters = ByteLevelBPETokenizer()
    letters.train_from_iterator(["Question: Answer:"], 260, show_progress=False, special_tokens=["<end>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(letters.to_str()), eos_token="<end>")
    shape = {"n_layer": 1, "n_embd": 8, "n_head": 1, "n_positions": 128, "bos_token_id": 0, "eos_token_id": 0}
    GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return {"language.model": str(folder), "language.fine_tune": True}


def fill(store: Store, folder: Path) -> dict[str, Any]:
    """Gives what a later version has to find."""
    named = {name: run(preset, overrides).id for name, (preset, overrides) in _RUNS.items()}
    named["text"] = run("saul-biographies", {**_TEXT, **tiny_language_model(folder / "model")}).id
    ledger = create_ledger("clothes", "fashion", _HEAD)
    for ids in (_ledger_ids(store)[:1], _ledger_ids(store)[5:7]):
        ledger.delete(ids)
    leaving = run(*_RUNS["compare"]).id
    results = {run_id: store.runs.get(run_id).model_dump(mode="json") for run_id in store.runs.ids()}
    with (folder / "exported.zip").open("wb") as file:
        export_run(store, leaving, file)
    store.runs.delete(leaving)
    return {
        "named": {**named, "exported": leaving},
        "results": results,
        "ledger": {"requests": ledger.requests, "certificate": ledger.certificate(), "ids": _ledger_ids(store)[:3]},
    }


def _ledger_ids(store: Store) -> list[str]:
    return kept_rows(LedgerFolder(store.ledgers, "clothes")).ids


def pack(folder: Path, out: Path) -> None:
    """Without caches and locks, and with nothing that names this machine or its user."""
    home = folder / "store"
    with closing(sqlite3.connect(home / "lab.sqlite")) as connection:
        moved = ", ".join(f"{column} = replace({column}, ?1, ?2)" for column in ("spec", "findings"))
        connection.execute(f"UPDATE runs SET {moved}", (str(folder), _ELSEWHERE))
        connection.executescript("DELETE FROM notes; VACUUM;")
    kept = [home / "lab.sqlite", *home.glob("runs/*/*"), *home.glob("ledgers/*/*"), *folder.glob("*.*")]
    private = [str(folder), str(Path.cwd()), str(Path.home()), f'"{socket.gethostname()}"', f'"{getpass.getuser()}"']
    with zipfile.ZipFile(out, "w") as archive:
        for path in sorted(kept):
            content = path.read_bytes()
            if found := [text for text in private if text.encode() in content]:
                raise SystemExit(f"{path} holds {found[0]}.")
            archive.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), content, zipfile.ZIP_DEFLATED, 9)


def main(out: Path) -> None:
    certified_scaling._DRAWS = 2000  # random numbers do not compress, and these would be half of the fixture
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ["UNLEARN_LAB_HOME"] = str(folder / "store")
        expected = json.dumps(fill(Store(), folder)).replace(str(folder), _ELSEWHERE)
        (folder / "expected.json").write_text(expected, encoding="utf-8")
        pack(folder, out)
    print(f"Wrote {out}: {out.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
