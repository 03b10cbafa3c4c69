"""Controls whose right verdict is known, on the built-in data."""

import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from unlearn_core import run
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.datasets import read_source
from unlearn_core.store.home import Store

OVERFITTING = {
    "data.source": "fashion",
    "data.train_per_class": 150,
    "recipe.epochs": 30,
    "recipe.learning_rate": 3e-3,
    "forget.fraction": 0.1,
}
# A method's result with noise on every weight, as a share of each tensor's own spread.
NOISY = {"none": {"none, with noise": 0.02, "wrecked": 2.0}, "head-only": {"head-only, with noise": 0.02}}


def cases(request, seeds):
    base = {"audit.level": "full", **(OVERFITTING if request == "samples" else {})}
    classes = read_source(load_spec("cupid-fashion", base).data, 0, Store(), "never").data.classes
    for seed in seeds:
        if request == "classes":
            yield from ({**base, "seed": seed, "forget.classes": [name]} for name in classes)
        else:
            yield from ({**base, "seed": seed, "request_seed": 6 * seed + draw} for draw in range(6))


def results(case, methods):
    for method in methods:
        result = run("cupid-fashion", {**case, "method.name": method})
        yield method, result
        for label, share in NOISY.get(method, {}).items():
            yield label, _with_noise(result, share, case)


def _with_noise(result, share, case):
    """It comes back as an outside model, so that the audit knows nothing of where it is from."""
    files, generator = Store().runs.files(result.id), np.random.default_rng(case["seed"])
    weights, original = files.read_arrays("unlearned"), files.read_arrays("original")
    for name in files.read_table("movement")["layer"]:
        noise = generator.normal(0, share * original[name].std(), weights[name].shape)
        weights[name] = (weights[name] + noise).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        save_file(weights, path := Path(folder) / "noisy.safetensors")
        return run("cupid-fashion", {**case, "method.name": "external", "method.checkpoint": str(path)})
