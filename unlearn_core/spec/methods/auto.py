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
    exact: bool = Field(
        False,
        title="Use nothing of the original",
        description="Otherwise it may learn from the original's answers, for a class and a short recipe; or keep its "
        "earlier layers, if the recipe is unknown and nothing else works. The result says so.",
    )
