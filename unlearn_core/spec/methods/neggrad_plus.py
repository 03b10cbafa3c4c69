from pydantic import Field

from unlearn_core.spec.method_settings import ANYTHING, MAIN, ControllableSettings


class Settings(ControllableSettings):
    title = "NegGrad+"
    works_on = ANYTHING
    about = "Raises the loss on the forget set while lowering it on the retained data (arXiv 2302.09880)."

    retain_weight: float = Field(
        0.95,
        gt=0,
        lt=1,
        title="Weight of the retain loss",
        description="The β in β L_r − (1 − β) L_f.",
        json_schema_extra=MAIN,
    )
