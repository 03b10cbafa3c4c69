from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, RepairSettings


class Settings(RepairSettings):
    title = "Shrink and perturb"
    about = "Shrinks every weight, adds a share of a fresh network's, and fine-tunes (arXiv 1910.08475)."

    shrink: float = Field(
        0.3,
        ge=0,
        le=1,
        title="Share of the original",
        description="The λ in λθ + σθ₀, where θ is the original's weights.",
        json_schema_extra=MAIN,
    )
    perturb: float = Field(
        0.7,
        ge=0,
        le=10,
        title="Share of a fresh network",
        description="The σ in λθ + σθ₀, where θ₀ is a newly initialised network's weights.",
        json_schema_extra=MAIN,
    )
