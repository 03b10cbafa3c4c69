from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, DescentSettings, Stop


class Settings(DescentSettings):
    title = "ℓ₁-sparse"
    about = "Fine-tunes on the retained data while a fading penalty shrinks the weights (arXiv 2304.04934)."
    needs = frozenset({"retain"})
    epoch_of = "retain"

    penalty: float = Field(
        5e-4,
        ge=0,
        title="Penalty",
        description="The γ in L_r + γ‖θ‖₁ at the first step. It falls to zero over the budget.",
        json_schema_extra=MAIN,
    )
    learning_rate: float = DescentSettings.with_default("learning_rate", 1e-3)
    # Stopping early would cut off the end of the schedule, where the retained classes recover.
    stop: Stop = DescentSettings.with_default("stop", "budget")
    steps: int = DescentSettings.with_default("steps", 300)
