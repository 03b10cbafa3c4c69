from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Auto"
    about = (
        "Our own, with nothing to tune: trains the network again without the data, on a fast schedule, and goes on "
        "until it is as good as the original on validation data."
    )
    needs = frozenset({"retain"})
    rounds = None

    budget: float = Field(
        0.2,
        ge=0.02,
        le=1,
        title="First try, as a share of a retraining",
        description="It spends more if that is not enough. Work is counted and not timed, so a seed gives one result.",
        json_schema_extra=MAIN,
    )
    tolerance: float = Field(
        0.005,
        ge=0,
        le=1,
        title="Accuracy that may be lost",
        description="As a fraction, against the original on validation data. More makes it stop sooner.",
        json_schema_extra=MAIN,
    )
    keep_layers: bool = Field(
        True,
        title="May keep the earlier layers",
        description="Only if the recipe is unknown, and training from scratch falls far short. The result says so.",
    )
