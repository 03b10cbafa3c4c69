"""A result's tables for terminals, spreadsheets and papers. A method's name may be a user's text, and stays text."""

import re
from collections.abc import Sequence

import pandas as pd

from unlearn_core.plots.membership import PEOPLE_LEGEND, people_table
from unlearn_core.plots.tables import (
    BASELINE,
    RETAIN_MARK,
    TARGET,
    Columns,
    is_share,
    leaderboard_table,
    legend,
    rows_of,
    titles_of,
)
from unlearn_core.spec.compare import TERMS, Terms
from unlearn_core.store.result import Result

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # they would be read as part of the line break above
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"±": r"$\pm$", RETAIN_MARK: r"$^\dagger$", "ℓ": r"$\ell$", "₁": "$_1$"},
}
# An underscore inside a word is no emphasis, and a bare address would become a link.
_MARKDOWN = re.compile(r"[\\|<\[*`$~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
# Where a spreadsheet would start a formula. In many countries it splits cells at semicolons too.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[ "]*[=+\-@])')
_BREAKS_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def to_csv(run: Result, terms: Sequence[Terms], columns: Columns = "cupid") -> str:
    """Write CSV at full precision: the field's columns in per cent, or else every measure as a fraction."""
    about = ("terms", "method", "name", "uses_retain", "is_control", "forgotten")
    table = [
        row for each in terms for row in rows_of(run, each) if row["method"] not in (TARGET, BASELINE) or "name" in row
    ]
    table += rows_of(run, terms[0])[:1] if run.references else []
    titles = titles_of(run, columns) if columns == "field" else {key: key for key in [*run.axes, "mean_gap", "step"]}
    rows = []
    for row in table:
        cells = {**{key: row.get(key) for key in about}, "seeds": len(row["runs"]) if "runs" in row else None}
        cells["method"] = _as_csv(row["method"])
        for key, title in titles.items():
            scale = 100 if columns == "field" and is_share(run, key) else 1
            values = {part: row[part].get(key) for part in ("mean", "deviation")}
            cells |= {f"{title.replace(' ', '_')}_{part}": value and scale * value for part, value in values.items()}
        rows.append(
            {**cells, "verdicts": " ".join(row.get("verdicts", [])), "seeds_vary": run.summary.get("seeds_vary")}
        )
    return pd.DataFrame(rows, dtype=object).to_csv(index=False, lineterminator="\n")


def to_latex(run: Result, terms: Sequence[Terms], columns: Columns = "cupid") -> str:
    """Needs the booktabs package."""
    tables = []
    for each in terms:
        tables.append(_latex_table(leaderboard_table(run, each, columns), f"{TERMS[each]}. {legend(run, columns)}"))
    return "\n".join(tables)


def to_markdown(run: Result, terms: Sequence[Terms], columns: Columns = "cupid") -> str:
    """Padded, so that it also reads well as it is."""
    tables = [f"**{TERMS[each]}**\n\n{_markdown_table(leaderboard_table(run, each, columns))}" for each in terms]
    return "\n".join([*tables, _as_markdown(legend(run, columns)), ""])


FORMATS = {"markdown": to_markdown, "csv": to_csv, "latex": to_latex}


def people_text(people: pd.DataFrame, form: str) -> str:
    """The table by person, in one of `FORMATS`."""
    if form == "csv":
        return people.assign(person=people["person"].map(_as_csv)).to_csv(index=False, lineterminator="\n")
    if form == "latex":
        return _latex_table(people_table(people), PEOPLE_LEGEND)
    return f"{_markdown_table(people_table(people))}\n{PEOPLE_LEGEND}\n"


def _latex_table(table: pd.DataFrame, caption: str) -> str:
    header, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in _rows(table))
    start = [r"\begin{table}", r"\centering", rf"\caption{{{_as_latex(caption)}}}"]
    start.append(rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}")
    end = [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*start, r"\toprule", header, r"\midrule", *body, *end])


def _markdown_table(table: pd.DataFrame) -> str:
    rows = [list(map(_as_markdown, row)) for row in _rows(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(table.columns), *table.to_numpy().tolist()]


def _as_csv(text: str) -> str:
    return _FORMULA.sub("'", _on_one_line(text))


def _as_latex(text: str) -> str:
    return _on_one_line(text).translate(str.maketrans(_LATEX))


def _as_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _on_one_line(text))


def _on_one_line(text: str) -> str:
    """A line break would start a new row, and a terminal obeys control characters."""
    return _BREAKS_AND_CONTROLS.sub(" ", text).strip()
