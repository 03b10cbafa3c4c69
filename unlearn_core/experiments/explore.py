"""`kind = "explore"`: train the original and look inside it, without forgetting anything yet."""

from typing import Any

import numpy as np
import pandas as pd

from unlearn_core.audit.measures import ORIGINAL, measure, prediction_counts
from unlearn_core.audit.membership import auc
from unlearn_core.data.dataset import ALIGNED, CONFLICTING
from unlearn_core.experiments.caveats import accuracy_caveats
from unlearn_core.experiments.continual.bridge import purged_memory
from unlearn_core.experiments.supply import Evaluated
from unlearn_core.experiments.workbench import Workbench
from unlearn_core.experiments.workshop import Prepared
from unlearn_core.geometry.partition import entry_percent, purity
from unlearn_core.methods.job import Arrays
from unlearn_core.seeds import derive_seed


def conduct(bench: Workbench) -> None:
    look_inside(bench)


def look_inside(bench: Workbench) -> tuple[Evaluated, Prepared]:
    data, recorder = bench.data, bench.recorder
    original = bench.models.original()
    bench.models.save("original", original)
    forgotten, model = pd.DataFrame({"id": data.ids[bench.request.so_far.rows]}), bench.spec.model
    recorder.files.write_table("forgotten", forgotten)
    if model.run and model.variant:
        memory, counts = purged_memory(bench.store.runs.files(model.run), model.variant, forgotten["id"])
        recorder.files.write_table("memory", memory)
        recorder.add(summary={"memory": counts})
    recorder.files.write_table("splits", pd.DataFrame({"id": data.ids, "split": data.split_names()}))
    recorder.files.write_table("predictions", prediction_counts({ORIGINAL: original.outputs}))
    by_group = original.outputs.accuracy_by_group(data.splits["test"])
    recorder.add(
        metrics={"original": {**measure(original.outputs, bench.request), "distance_to_retrained": None}},
        summary={
            "forget_samples": len(bench.request.forget),
            "forget_classes": [data.classes[label] for label in bench.request.classes],
            "original_accuracy": original.outputs.accuracy(data.splits["test"]),
            **{f"original_accuracy_{group}": value for group, value in by_group.items()},
        },
        seconds={"train": original.seconds},
    )
    recorder.warn(accuracy_caveats(bench.spec, data, original.outputs.accuracy(data.splits["test"]) or 0.0), "original")

    seed = bench.models.seeds["method"] = derive_seed(bench.spec.seed_for("method_seed"), "method")
    prepared = bench.shop.prepared(original.model, original.key, bench.request, bench.spec.method, seed, recorder)
    rows = bench.request.forget
    samples = pd.DataFrame({"id": data.ids[rows], "class": np.array(data.classes)[data.labels[rows]]})
    for column, names in (("group", data.groups), ("subject", data.subjects)):
        if names is not None:
            samples[column] = names[rows]
    samples = samples.assign(**prepared.preparation.samples)
    recorder.files.write_table("samples", samples)
    if prepared.preparation.saliency:
        _save_pathways(bench, prepared.preparation.saliency)
    partition = _partition_summary(samples) if "sharpness" in samples else {}
    if "exact_sharpness" in samples:
        partition |= _estimate_summary(samples.dropna(subset="exact_sharpness"))
    recorder.add(summary={"unseen_loss": prepared.job.goal.unseen_loss, **partition})
    return original, prepared


def _partition_summary(samples: pd.DataFrame) -> dict[str, Any]:
    sharpness, causal = samples["sharpness"].to_numpy(), samples["causal"].to_numpy()
    summary = {"causal_samples": int(causal.sum()), "sharpness_auc": None, "causal_purity": None, "causal_recall": None}
    if "group" not in samples or not samples["group"].isin([ALIGNED, CONFLICTING]).all():
        return summary
    conflicting = (samples["group"] == CONFLICTING).to_numpy()
    precision, recall = purity(causal, conflicting)
    found = auc(sharpness[conflicting], sharpness[~conflicting])
    return {**summary, "sharpness_auc": found, "causal_purity": precision, "causal_recall": recall}


def _estimate_summary(checked: pd.DataFrame) -> dict[str, Any]:
    estimate, exact = checked["sharpness"].to_numpy(), checked["exact_sharpness"].to_numpy()
    errors = np.abs(estimate - exact) / np.where(exact == 0, 1, np.abs(exact))
    return {"sharpness_error": float(np.median(errors)), "sharpness_worst_error": float(errors.max())}


def _save_pathways(bench: Workbench, saliency: Arrays) -> None:
    """Every mask that the slider can ask for, and their counts by layer, so that a screen never has to rank."""
    entry = entry_percent(saliency, getattr(bench.spec.method, "mask_scope", "global"))
    layers = [
        {"layer": name, "weights": percents.size, "inside": np.bincount(percents.ravel(), minlength=101).cumsum()}
        for name, percents in entry.items()
    ]
    bench.recorder.files.write_arrays("saliency", saliency)
    bench.recorder.files.write_arrays("entry_percent", entry)
    bench.recorder.files.write_table("layers", pd.DataFrame(layers))
