"""A finished run's figures, in the shape of a trial's. Free of torch."""

from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.store.trials import Reading


def reading_of(run: Result, files: Folder) -> Reading:
    if run.kind == "continual":
        measures = run.summary["measures"][run.spec["continual"]["variants"][-1]]
        return Reading(metrics={key: spread["mean"] for key, spread in measures.items()})
    if run.kind == "certified-scaling":
        table = files.read_table("divergences")
        rows = table[(table["mechanism"] == "gaussian") & (table["size"] == table["size"].max())]
        rows = rows[rows["epsilon"] == run.spec["scaling"]["epsilon"]]
        return Reading(metrics={key: float(rows[key].mean()) for key in ("ged", "ued")})
    own = {key: run.summary[key] for key in ("distance_ratio", "mean_steps") if key in run.summary}
    return Reading(
        metrics={**run.metrics["unlearned"], **own, "seconds": run.seconds["unlearn"]},
        original=run.metrics["original"],
        references=[{**entry, "seconds": run.seconds["retrain"]} for entry in run.references],
    )
