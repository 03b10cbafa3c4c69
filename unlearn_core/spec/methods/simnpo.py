from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, TextRivalSettings


class Settings(TextRivalSettings):
    title = "SimNPO"
    about = "NPO on the loss for each token, with no look at the original (arXiv 2410.07163)."

    beta: float = Field(
        2.5, gt=0, title="β", description="With a higher β, the forget term weakens sooner.", json_schema_extra=MAIN
    )
    margin: float = Field(
        0.0, ge=0, title="Margin", description="The forget term weakens where β times the loss passes this margin γ."
    )
    forget_weight: float = Field(
        0.1375,
        gt=0,
        title="Weight of the forget term",
        description="The factor on the forget term. The default is the one that its authors use for 5 % of TOFU.",
    )
