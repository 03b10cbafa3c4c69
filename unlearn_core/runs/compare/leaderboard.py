"""A comparison's table: each method's final figures under each of the terms, over the seeds."""

from typing import Any

import pandas as pd

from unlearn_core.spec.method_settings import MethodSettings
from unlearn_core.spec.run_spec import Spec


def method_summary(method: MethodSettings) -> dict[str, Any]:
    """What tables and charts need of a method, so that showing a run never needs its plug-in."""
    uses_retain = "retain" in method.needs
    return {"method": method.label(), "name": method.name, "uses_retain": uses_retain, "is_control": method.is_control}


def what_seeds_vary(spec: Spec) -> str:
    count, choices = spec.compare.seeds, "the method's random choices"
    if count == 1:
        return "One seed. ± is the standard deviation over the retrained models."
    if spec.varied() == "everything":
        varied = f"any splits that are cut, the original, any random forget set, the retrained models and {choices}"
    elif spec.varied() == "request" and spec.forget.fraction:
        varied = f"the forget set, its own retrained models and {choices}, from one original"
    else:
        varied = f"only {choices}: the original, the forget set and the retrained models stay"
    return f"Mean ± standard deviation over {count} seeds. Each varies {varied}."


def leaderboard(points: pd.DataFrame, axes: list[str]) -> list[dict[str, Any]]:
    rows = []
    keys = ["terms", "method", "name", "uses_retain", "is_control"]
    for _, finals in points[points["final"]].groupby(keys[:2], sort=False):
        figures = finals[[*axes, "mean_gap", "step"]].astype(float)
        rows.append(
            {
                **{str(key): value for key, value in finals[keys].to_dict("records")[0].items()},
                "runs": finals["run"].tolist(),
                # In how many runs the data went and the model stayed whole; null if no run could tell.
                "forgotten": None if finals["forgotten"].isna().all() else int(finals["forgotten"].sum()),
                "damaged": int(finals["damaged"].sum()),
                "unconfirmed": int(finals["forgotten"].isna().sum()),
                "verdicts": finals["verdict"].dropna().tolist(),
                "mean": _plain(figures.mean()),
                "deviation": _plain(figures.std()),
            }
        )
    return rows


def _plain(values: "pd.Series[float]") -> dict[str, float | None]:
    return {str(key): None if pd.isna(value) else float(value) for key, value in values.items()}
