from typing import Literal

from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, SearchSettings


class Settings(SearchSettings):
    title = "SSD"
    about = "Shrinks the weights that matter far more to the forget set than to all the data (arXiv 2308.07707)."
    needs = frozenset({"retain"})
    strength_key = "selection"

    selection: float | None = Field(
        None,
        gt=0,
        title="Selection threshold",
        description="A weight is shrunk if it is α times as important to the forgotten data as to all data. The paper "
        "uses 10, but no ratio can exceed the size of all data over that of the forgotten data. If unset, α is "
        "lowered until the data is forgotten.",
        json_schema_extra=MAIN,
    )
    dampening: float = Field(
        0.1,
        gt=0,
        title="Dampening constant",
        description="A lower λ shrinks the chosen weights further. The paper mostly uses 1.",
    )
    importance: Literal["batch", "sample"] = Field(
        "batch",
        title="Importance",
        description="`batch` uses the squared gradients of batches of 64, as the authors' code does. `sample` uses "
        "those of single samples, which is the empirical Fisher.",
    )
