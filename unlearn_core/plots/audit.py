"""The figures of a full audit, with the words that go with each. The Audit screen and the report both draw them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from unlearn_core.evaluation.similarity import maps_of
from unlearn_core.plots.bands import add_bars, add_curves, named
from unlearn_core.plots.panel import Panel
from unlearn_core.plots.style import COLOURS, GUIDE, SERIES, SYMBOLS, faint, literal, styled, titled
from unlearn_core.spec.audit import TESTS

Tables = Callable[[str], pd.DataFrame]

_HEIGHT = 320
_SHARE = {"tickformat": ".0%", "hoverformat": ".1%", "range": [-0.03, 1.03]}


def tests_against_retraining(tests: Sequence[Mapping[str, Any]]) -> go.Figure:
    """A row for each of `summary.tests`, on an axis of its own."""
    height = 76 * len(tests) + 40
    figure = styled(make_subplots(len(tests), vertical_spacing=44 / height), height=height)
    for row, found in enumerate(tests, 1):
        test, (low, high), place = TESTS[found["test"]], found["interval"], {"row": row, "col": 1}
        figure.add_bar(
            name="Where retraining falls" if found["retrained"] else "Where retraining would fall",
            y=[0],
            base=[low],
            x=[high - low],
            orientation="h",
            width=0.9,
            marker={"color": faint(COLOURS["retrained"], 0.2), "line": {"color": COLOURS["retrained"], "width": 1}},
            hovertext=f"{test.format(low)} to {test.format(high)}",
            hoverinfo="text",
            showlegend=row == 1,
            **place,
        )
        for role, size in (("retrained", 7), ("original", 18), ("unlearned", 12)):
            values = np.ravel(found[role]).tolist()
            figure.add_scatter(
                x=values,
                y=[0] * len(values),
                mode="markers",
                marker={"color": COLOURS[role], "symbol": SYMBOLS[role], "size": size},
                hovertext=list(map(test.format, values)),
                hoverinfo="text+name",
                **named(figure, role),
                **place,
            )
        label = f"<b>{test.label}</b>" if found["tells_unlearned"] else test.label
        figure.update_yaxes(tickvals=[0], ticktext=[label], range=[-0.5, 0.5], fixedrange=True, **place)
        least, most = min(low, found["original"], found["unlearned"]), max(high, found["original"], found["unlearned"])
        ends = [least - 0.05 * (most - least), most + 0.05 * (most - least)]
        figure.update_xaxes(tickformat=".0%" if test.is_share else None, range=ends, nticks=7, **place)
    figure.update_xaxes(showgrid=True, zeroline=False).update_yaxes(showgrid=False, zeroline=False)
    return figure.update_layout(legend={"x": 1, "xanchor": "right"})


def relearning_panels(tables: Tables) -> list[Panel]:
    curves, panels = tables("relearning"), []
    ways = {
        "few": ("Relearning from a few forgotten samples", "Up to 16 of them and 48 retained ones, as one batch."),
        "retained": ("Relearning from retained data alone", "No forgotten sample is shown to the model."),
    }
    for way, (title, given) in ways.items():
        table = curves[curves["way"] == way]
        if table["accuracy"].isna().all():
            panels.append(Panel(title, "It needs one forgotten sample to train on, and another to measure.", None))
            continue
        figure = _pair(
            table, "step", {"accuracy": "Accuracy on forgotten data", "auc": "How well it is singled out (AUC)"}
        )
        text = (
            f"{given} A forgotten class's output is first brought level with the others. "
            + "A curve that stays above the green band knew something already." * _has_band(curves)
        )
        figure.update_xaxes(title="Adam steps").update_yaxes(tickformat=".0%", col=1)
        means = table.pivot_table("accuracy", "step", "role")
        values = {"start": means.iloc[0].to_dict(), "end": means.iloc[-1].to_dict(), "steps": int(means.index[-1])}
        panels.append(Panel(title, text, figure, values))
    return panels


def representation_panels(tables: Tables, mapped_by: str = "PCA", *, named: bool = False) -> list[Panel]:
    layers, title = tables("cka"), "Likeness by layer (CKA), on the forgotten data"
    if layers.empty:
        likeness = Panel(title, "It needs three or more forgotten samples.", None)
    else:
        layers = layers.assign(layer=layers["layer"].map(literal))
        sides = {"to_original": "To the original", "to_retrained": "To the retrained models"}
        figure = _pair(layers, "layer", {key: words for key, words in sides.items() if layers[key].notna().any()})
        text = (
            "1 is the same representation, up to rotation and scale. "
            + "The green band is how alike separately trained models are. " * _has_band(layers)
            + "A model that starts from the original stays near it in its early layers whatever it forgets."
        )
        likeness = Panel(title, text, figure.update_xaxes(type="category").update_yaxes(matches="y"))
    probe = styled(height=240)
    add_bars(probe, tables("probe").assign(name="A new linear layer"), "name", "accuracy")
    return [
        likeness,
        Panel(
            "The embeddings",
            f"Each model's last layer, by {mapped_by}, turned to match the original's. Retained test samples are "
            "coloured by class. A retrained model also keeps an unseen class together, so a cluster proves nothing.",
            _embedding_maps(tables("embeddings"), mapped_by, named),
        ),
        Panel(
            "A linear probe",
            "Accuracy on the forgotten data of a ridge classifier fitted to each model's embeddings. Retrained models "
            "score high too, which is why the verdict does not use it.",
            probe.update_yaxes(title="Accuracy", **_SHARE),
        ),
    ]


def robustness_panels(tables: Tables, of_images: bool) -> list[Panel]:
    if tables("pgd").empty:
        return [Panel("Under adversarial noise", "It needs inputs that can be nudged, such as pixels.", None)]
    attacked = _pair(tables("pgd"), "radius", {"away": "Pushed away from the true class", "toward": "Pushed toward it"})
    attacked.update_xaxes(title="Radius, in 255ths" if of_images else "Radius, in standard deviations")
    backgrounds, title = tables("backgrounds"), "On other backgrounds"
    shifted = Panel(title, "It needs object masks, which only the built-in data has.", None)
    if not backgrounds.empty:
        figure = styled(height=_HEIGHT)
        add_bars(figure, backgrounds, "background", "accuracy")
        figure.update_xaxes(title="Background colour").update_yaxes(title="Accuracy on forgotten data", **_SHARE)
        text = (
            "The same forgotten garments, repainted. A model that lost only the shortcut names them on other colours."
        )
        shifted = Panel(title, text, figure)
    text = (
        "Ten steps of PGD on up to 128 forgotten samples. If a faint push brings the answer back where it does not for "
        "the retrained models, the answer lies just under the surface."
    )
    attacked.update_yaxes(**_SHARE).update_yaxes(title="Accuracy on forgotten data", col=1)
    return [Panel("Under adversarial noise", text, attacked), shifted]


def _has_band(table: pd.DataFrame) -> bool:
    return bool((table["role"] == "retrained").any())


def _pair(table: pd.DataFrame, x: str, titles: Mapping[str, str]) -> go.Figure:
    figure = make_subplots(1, len(titles), subplot_titles=list(titles.values()), horizontal_spacing=0.07)
    for column, y in enumerate(titles, 1):
        add_curves(figure, table, x, y, row=1, col=column)
    return titled(figure, _HEIGHT + 30)


def _embedding_maps(table: pd.DataFrame, by: str, named: bool) -> go.Figure:
    models = dict(list(table.groupby("role", sort=False)))
    figure = make_subplots(
        1, len(models), subplot_titles=[str(role).capitalize() for role in models], horizontal_spacing=0.02
    )
    maps = maps_of([np.stack(rows["components"].tolist()) for rows in models.values()], by)
    for column, (rows, points) in enumerate(zip(models.values(), maps, strict=True), 1):
        forgotten, names = rows["forgotten"].to_numpy(), rows["class"].to_numpy()
        classes = np.unique(names[~forgotten])
        # The first of the series is the forgotten data's colour, and the third too like it.
        colours = [SERIES[1], *SERIES[3:]]
        has_colours = len(classes) <= len(colours)
        kinds = [
            (literal(name), ~forgotten & (names == name), colours[n]) for n, name in enumerate(classes) if has_colours
        ]
        for name, chosen, colour in [*(kinds or [("Retained", ~forgotten, GUIDE)]), ("Forgotten", forgotten, None)]:
            figure.add_scatter(
                name=name,
                x=points[chosen, 0],
                y=points[chosen, 1],
                mode="markers",
                marker={"color": faint(colour, 0.6), "size": 6}
                if colour
                else {"color": COLOURS["forget"], "symbol": "x", "size": 7},
                hovertext=list(map(literal, names[chosen])),
                customdata=rows[["id"]][chosen] if named else None,
                hoverinfo="text",
                legendgroup=f"{colour}",
                showlegend=column == 1,
                row=1,
                col=column,
            )
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    return titled(figure, 400).update_xaxes(**bare).update_yaxes(**bare).update_layout(plot_bgcolor=faint(GUIDE, 0.08))
