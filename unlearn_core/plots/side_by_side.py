"""Several unlearning runs together: their settings, their measures, their curves and their answers."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.plots.against_retraining import against_retraining
from unlearn_core.plots.style import SERIES, titled
from unlearn_core.spec.fields import differing, title_of, value_words
from unlearn_core.spec.loading import lookup
from unlearn_core.store.result import Result

Lettered = Mapping[str, Result]

_SYMBOLS = ("diamond", "triangle-up", "square", "star", "triangle-down", "cross")
_CURVES = {
    "forget_accuracy": "Forget accuracy",
    "forget_loss": "Forget loss",
    "retain_validation_accuracy": "Retained accuracy (held out)",
    "retain_validation_loss": "Retained loss (held out)",
}


def settings_table(runs: Lettered) -> pd.DataFrame:
    """A setting that only one method has is left out, since the method's name already says that."""
    specs = [{key: value for key, value in run.current_spec.items() if key != "audit"} for run in runs.values()]
    methods = [lookup(spec, "method.name") for spec in specs]
    rows = []
    for key, values in differing(*specs).items():
        if (
            key.startswith("method.")
            and len(set(methods)) > 1
            and len({repr(each) for each in values if each is not None}) < 2
        ):
            continue
        method = next(name for name, value in zip(methods, values, strict=True) if value is not None)
        words = [value_words(key, value, name) for value, name in zip(values, methods, strict=True)]
        rows.append([title_of(key, method), *words])
    return pd.DataFrame(rows, columns=["Setting", *runs])


def with_the_band(runs: Lettered) -> str:
    """The letter of the run with the most retrained models."""
    return max(runs, key=lambda letter: len(runs[letter].references))


def measures(runs: Lettered) -> go.Figure:
    base = runs[with_the_band(runs)]
    keys = [key for key in base.measures if any(run.metrics["unlearned"].get(key) is not None for run in runs.values())]
    marks = {
        letter: (run.metrics["unlearned"], {"color": colour, "symbol": symbol, "size": 11})
        for (letter, run), colour, symbol in zip(runs.items(), cycle(SERIES), cycle(_SYMBOLS))
    }
    return against_retraining(base, keys, unlearned=marks)


def curves(runs: Lettered) -> go.Figure:
    keys = [key for key in _CURVES if any(key in run.traces for run in runs.values())]
    figure = make_subplots(1, max(1, len(keys)), subplot_titles=[_CURVES[key] for key in keys], horizontal_spacing=0.06)
    for column, key in enumerate(keys, 1):
        for (letter, run), colour in zip(runs.items(), cycle(SERIES)):
            points = {"x": run.traces.get("step"), "y": run.traces.get(key), "line": {"color": colour, "width": 2.5}}
            mode = "lines" if len(run.traces.get("step", ())) > 2 else "lines+markers"
            figure.add_scatter(
                name=letter,
                **points,
                mode=mode,
                connectgaps=True,
                legendgroup=letter,
                showlegend=column == 1,
                row=1,
                col=column,
            )
        shape = {"tickformat": ".0%", "range": [-0.03, 1.03]} if key.endswith("accuracy") else {"rangemode": "tozero"}
        figure.update_yaxes(**shape, col=column)
    return titled(figure, 320).update_xaxes(title="Step")


def answers(tables: Mapping[str, pd.DataFrame], classes: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """From each run's `sample_predictions`: the samples that all have, with the `class` and each run's answer."""
    first = next(iter(tables))
    said = {
        letter: pd.Series(np.array(classes[letter])[table["predicted"]], table["id"])
        for letter, table in tables.items()
    }
    true = pd.Series(np.array(classes[first])[tables[first]["label"]], tables[first]["id"])
    return pd.concat({"class": true, **said}, axis=1, join="inner").rename_axis("id").reset_index()
