from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, TextRivalSettings


class Settings(TextRivalSettings):
    title = "SimNPO"
    about = "NPO on the loss for each token, with no look at the original (arXiv 2410.07163)."

    beta: float = Field(2.5, gt=0, title="β", description="Higher values ease off sooner.", json_schema_extra=MAIN)
    margin: float = Field(0.0, ge=0, title="Margin", description="γ: it eases off where β times the loss passes this.")
    forget_weight: float = Field(
        0.1375, gt=0, title="Weight of the forget term", description="The default is its authors' for 5 % of TOFU."
    )
