from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Balanced head"
    about = (
        "For a shortcut: fits the last layer again, with equal weight for the samples that follow and that break the "
        "shortcut. It is DFR on training data (arXiv 2204.02937)."
    )
    needs = frozenset({"retain"})
    reasons = frozenset({"shortcut"})

    penalty: float = Field(
        0.1,
        gt=0,
        title="Penalty",
        description="The weight of the L2 penalty, on standardised features.",
        json_schema_extra=MAIN,
    )
