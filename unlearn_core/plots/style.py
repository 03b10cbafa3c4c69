"""One colour for each role, and the layout that every figure starts from."""

import html

import plotly.graph_objects as go

# Okabe and Ito's colours, which colour-blind readers can tell apart, on light and dark backgrounds alike.
COLOURS = {
    "original": "#8A8F98",
    "unlearned": "#D55E00",
    "retrained": "#009E73",
    "causal": "#CC79A7",
    "bias": "#56B4E9",
    "aligned": "#0072B2",
    "conflicting": "#E69F00",
    "all": "#0072B2",
    "forget": "#D55E00",
    "retain": "#0072B2",
}
# For things that have no role, such as methods. It leaves out the green and the grey, and adds two of Paul Tol's.
SERIES = ("#D55E00", "#0072B2", "#E69F00", "#CC79A7", "#56B4E9", "#999933", "#AA4499")
SYMBOLS = {"original": "circle", "unlearned": "diamond", "retrained": "square"}
GUIDE = "#8A8F98"
# Plotly's own labels between the decades are a bare "2", or "2×10" with a tiny exponent.
LOG_AXIS = {"type": "log", "tickformat": "~g", "minorloglabels": "complete"}


def literal(text: object) -> str:
    """Plotly reads tags in labels, and `%{...}` in templates. This makes it show the text as it is."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def legend_name(name: object) -> str:
    """A role gets a capital. A user's group keeps its spelling, since two may differ in nothing else."""
    return str(name).capitalize() if name in COLOURS else literal(name)


def faint(colour: str, opacity: float = 0.2) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def styled(figure: go.Figure | None = None, *, height: int) -> go.Figure:
    # By assignment, because Plotly's `update` methods take ten times as long.
    figure = figure or go.Figure()
    layout = figure.layout
    layout.height, layout.font.size, layout.margin = height, 14, {"l": 8, "r": 16, "t": 32, "b": 8}
    layout.legend = {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "font": {"size": 14},
        "traceorder": "normal",
    }
    for axis in (*figure.select_xaxes(), *figure.select_yaxes()):
        axis.automargin, axis.tickfont.size, axis.title.font.size = True, 13, 14
    return figure


def titled(figure: go.Figure, height: int) -> go.Figure:
    """Lay out a figure whose panels have titles, which take the legend's usual place."""
    styled(figure, height=height).update_annotations(font_size=14)
    return figure.update_layout(margin_t=64, legend={"yref": "container", "y": 1, "yanchor": "top"})
