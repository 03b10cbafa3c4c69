from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, TextRivalSettings


class Settings(TextRivalSettings):
    title = "RMU"
    about = (
        "Pulls one layer's activations to a random vector on the forget set, and holds them on the rest "
        "(arXiv 2403.03218)."
    )

    layer: int | None = Field(
        None,
        ge=0,
        title="Layer",
        description="The block whose output is steered, counted from 0. If unset, it is the middle block.",
        json_schema_extra=MAIN,
    )
    steering: float | None = Field(
        None,
        gt=0,
        title="Steering length",
        description="The length c of the random vector. If unset, it is three times the length of the original's "
        "activations.",
        json_schema_extra=MAIN,
    )
    moved_layers: int = Field(
        3,
        ge=1,
        title="Blocks that move",
        description="How many blocks are trained: the steered block and those just before it.",
    )
    retain_weight: float = TextRivalSettings.with_default("retain_weight", 10.0)
