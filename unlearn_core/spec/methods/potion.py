from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, SearchSettings


class Settings(SearchSettings):
    title = "Potion"
    about = (
        "Made for poisoned data: shrinks ever more of the weights that matter most to the outputs on the known "
        "samples, until those lose their labels (arXiv 2406.09173)."
    )
    needs = frozenset({"retain"})
    strength_key = "share"

    share: float | None = Field(
        None,
        gt=0,
        le=1,
        title="Share of the weights",
        description="The share of the weights that may be shrunk. If unset, it grows step by step.",
        json_schema_extra=MAIN,
    )
    stop_accuracy: float = SearchSettings.with_default("stop_accuracy", 0.2)
    steps: int = SearchSettings.with_default("steps", 500)
