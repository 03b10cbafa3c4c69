from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, ControllableSettings, Stop


class Settings(ControllableSettings):
    title = "SCRUB"
    about = "Takes turns to disagree with the original on the forget set, and to agree on the rest (arXiv 2302.09880)."

    turn_steps: int = Field(
        10,
        ge=1,
        title="Steps in a turn",
        description="The number of steps on one kind of data before it turns to the other.",
        json_schema_extra=MAIN,
    )
    temperature: float = Field(
        4.0, gt=0, title="Temperature", description="Softens both models' outputs in the KL terms."
    )
    distil_weight: float = Field(
        0.001,
        ge=0,
        title="Weight of agreeing",
        description="The weight of the KL term on retained data. The retain loss has a weight of 1.",
    )
    stop: Stop = ControllableSettings.with_default("stop", "settled")
    settle_steps: int = ControllableSettings.with_default("settle_steps", 100)
