"""The kinds of run, and the tables that each has beside `[data]`, `[model]` and `[recipe]`."""

from typing import Literal

Tunable = Literal["unlearn", "continual", "source-free", "certified-scaling", "certified-stream"]
Kind = Literal[Tunable, "explore", "compare", "tune"]

_OF_A_NETWORK = ("forget", "method", "reference", "audit", "continual")
TABLES: dict[str, tuple[str, ...]] = {
    "unlearn": _OF_A_NETWORK,
    "explore": _OF_A_NETWORK,
    "compare": (*_OF_A_NETWORK, "compare", "tune"),
    "continual": ("continual", "attack"),
    "source-free": ("forget", "head", "source_free"),
    "certified-scaling": ("head", "scaling"),
    "certified-stream": ("head", "certified", "stream"),
    "tune": ("tune",),  # and those of the kind that it tunes
}
HEAD_KINDS = tuple(kind for kind, tables in TABLES.items() if "head" in tables)
# Each of these has a screen, a draft and tables of its own.
SEPARATE_KINDS = (*HEAD_KINDS, "continual", "tune")


def tables_unused_by(*kinds: str) -> list[str]:
    return sorted(
        {table for tables in TABLES.values() for table in tables} - {table for kind in kinds for table in TABLES[kind]}
    )
