from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Short retraining"
    about = "Trains again without the data, by the recipe's optimiser, on a cosine schedule of fewer steps."
    needs = frozenset({"retain", "recipe"})
    rounds = None

    share: float = Field(
        0.5,  # about what `auto` costs on average
        gt=0,
        le=2,
        title="Share of a retraining",
        description="The share of the recipe's steps that it takes.",
        json_schema_extra=MAIN,
    )
    rate_factor: float = Field(
        3.0,
        gt=0,
        le=100,
        title="Rate, against the recipe's",
        description="The recipe's learning rate is multiplied by this, since a short schedule often needs a higher "
        "rate.",
        json_schema_extra=MAIN,
    )
