from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, RepairSettings


class Settings(RepairSettings):
    title = "MSG"
    about = (
        "Masked small gradients: draws afresh the convolution weights on which the forgotten and the retained data "
        "agree most, and fine-tunes mostly those (arXiv 2410.01276)."
    )

    reset_share: float = Field(
        0.3,
        gt=0,
        le=1,
        title="Share drawn afresh",
        description="The share of each layer's weights that is initialised again.",
        json_schema_extra=MAIN,
    )
    kept_gradient: float = Field(
        0.1,
        ge=0,
        le=1,
        title="Gradient of the other weights",
        description="The gradients of the other weights are multiplied by this.",
    )
