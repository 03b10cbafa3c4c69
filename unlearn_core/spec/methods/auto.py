from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Auto"
    about = (
        "Our own, with nothing to tune: draws the later layers afresh and teaches them again from the retained data, "
        "to be like retraining at a fraction of its cost."
    )
    needs = frozenset({"retain"})
    rounds = 20

    budget: float = Field(
        0.18,
        ge=0.02,
        le=1,
        title="Share of a retraining",
        description="The work that it may do. It is counted and not timed, so that a seed always gives one result.",
        json_schema_extra=MAIN,
    )
    depth: float = Field(
        0.6,
        ge=0,
        le=1,
        title="Share of the network",
        description="Layers are drawn afresh from the output back, up to this share of the arithmetic. At least two.",
    )
    rate_factor: float = Field(
        4.0, gt=0, le=100, title="Rate, against the recipe's", description="A short schedule needs a higher one."
    )
    teacher_weight: float = Field(
        0.8,
        ge=0,
        le=1,
        title="Weight of the original's answers",
        description="On retained data; the labels have the rest. It falls where the original memorised the samples.",
    )
    temperature: float = Field(4.0, ge=1, le=20, title="Temperature", description="Softens those answers.")
    hard_repeats: float = Field(
        10.0,
        ge=0,
        le=100,
        title="Repeats of hard samples",
        description="How much more often the hardest sixteenth is shown, if it holds all of the original's loss.",
    )
