"""The column of a table that holds texts to classify."""

from collections.abc import Collection

from unlearn_core.data.names import folded
from unlearn_core.data.tables.table import INDEX, TEXT, Table
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.data import ReadOptions


def text_column(table: Table, taken: Collection[str], reading: ReadOptions) -> str | None:
    """Free text is learnt from unasked only if nothing else could be."""
    if reading.text_column is not None or reading.category_columns or reading.number_columns:
        return None
    ignored = set(map(folded, reading.ignore_columns))
    free = [name for name in table.columns if name not in (*taken, INDEX) and folded(name) not in ignored]
    texts = [name for name in free if _holds_sentences(table, name)]
    if len(texts) == len(free) == 1:
        return texts[0]
    if texts and len(texts) == len(free):
        raise Ambiguous("data.text_column", f"more than one column of {table.name} holds texts.", texts)
    return None


def _holds_sentences(table: Table, column: str) -> bool:
    if table.columns[column].type != TEXT:
        return False
    cells = [cell for cell in table.text(column)[:: -(-len(table) // 200)].to_pylist() if cell]
    return (
        len(set(cells)) > len(cells) / 2 and sum(" " in cell or not cell.isascii() for cell in cells) > len(cells) / 2
    )
