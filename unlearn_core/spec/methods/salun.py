from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, RelabellingSettings


class Settings(RelabellingSettings):
    title = "SalUn"
    about = "Random labels, moving only the weights that matter most to the forget set (arXiv 2310.12508)."

    mask_share: float = Field(
        0.5,
        gt=0,
        le=1,
        title="Share of the weights that move",
        description="The share of the weights that may change. They are those with the largest gradient of the forget "
        "loss.",
        json_schema_extra=MAIN,
    )
