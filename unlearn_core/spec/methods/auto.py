from typing import Any

from pydantic import Field, model_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.method_settings import ANY_REASON, ANYTHING, MAIN, MethodSettings

# Fewer steps teach a network nothing, so a recipe that leaves room for fewer is simply followed.
LEAST_STEPS = 20
MOST_VALIDATION, MOST_FITTED = 4000, 512  # the samples on which a model is measured
MOST_PROBED = 20_000  # the samples whose features a linear probe holds in memory
FORWARD = 1 / 3  # of a training step's work


def measuring_work(validation: int, retained: int, epochs: int) -> float:
    """Return the work of measuring one model, as a share of a retraining's work."""
    return FORWARD * (min(validation, MOST_VALIDATION) + min(retained, MOST_FITTED)) / (retained * epochs)


class Settings(MethodSettings):
    title = "Auto"
    about = (
        "Our own, with nothing to tune: trains the network again without the data, on a fast schedule, and goes on "
        "until it is as good as the original on validation data. From pretrained weights, a new output layer may "
        "be enough. It also repairs bad data and shortcuts. "
        "A language model is steered to the loss of unseen text, and distilled from the original on the rest."
    )
    needs = frozenset({"retain"})
    works_on = ANYTHING
    rounds = None
    reasons = ANY_REASON

    budget: float = Field(
        0.2,
        ge=0.02,
        le=1,
        title="First try, as a share of a retraining",
        description="The work of the first training cycle, as a share of one retraining. More cycles follow if it is "
        "not enough.",
        json_schema_extra=MAIN,
    )
    tolerance: float = Field(
        0.005,
        ge=0,
        le=1,
        title="Accuracy that may be lost",
        description="How far the validation accuracy may be below the original's, as a fraction. A higher value stops "
        "sooner.",
        json_schema_extra=MAIN,
    )
    exact: bool = Field(
        False,
        title="Use nothing of the original",
        description="Never uses the original's answers or layers. If off, it may use the answers for a class with a "
        "short recipe, or the earlier layers if the recipe is unknown and nothing else works. The result says if it "
        "did.",
    )

    @model_validator(mode="before")
    @classmethod
    def _refuses_the_earlier_settings(cls, values: dict[str, Any]) -> dict[str, Any]:
        if gone := sorted(values.keys() & {"depth", "rate_factor", "teacher_weight", "temperature", "hard_repeats"}):
            raise InputError(
                f"method.{gone[0]}: was a setting of the auto of release 0.1.0, which a new method has replaced. Leave "
                "it out, or start a new study."
            )
        return values
