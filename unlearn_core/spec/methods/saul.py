from typing import ClassVar, Literal

from pydantic import Field

from unlearn_core.spec.method_settings import ANYTHING, MAIN, ConstraintSettings, Stop


class Settings(ConstraintSettings):
    title = "SAUL"
    works_on = ANYTHING
    seldom_tuned = frozenset({"fixed_multiplier"})
    about = (
        "Forgets enough and no more: lowers the retain loss while a multiplier holds the forget loss at a target, "
        "both with sharpness-aware gradients (arXiv 2608.16249)."
    )
    implies: ClassVar = {
        ("variant", "paper"): {"forget_while": "multiplier"},
        ("ablation", "fixed-multiplier"): {"stop": "forgotten"},
    }

    variant: Literal["default", "paper"] = Field(
        "default",
        title="Variant",
        description="`paper` forgets for as long as λ is positive, so it overshoots the target. `default` pauses at "
        "the target.",
        json_schema_extra=MAIN,
    )
    ablation: Literal["none", "no-sharpness", "one-optimizer", "fixed-multiplier"] = Field(
        "none", title="Ablation", description="Leave out one part of the method.", json_schema_extra=MAIN
    )
    retain_radius: float = Field(
        0.01,
        gt=0,
        title="Retain radius",
        description="The retain gradient is taken at this distance ρ_r uphill from the weights.",
    )
    forget_radius: float = Field(
        0.01,
        gt=0,
        title="Forget radius",
        description="The forget gradient is taken at this distance ρ_f from the weights, toward remembering.",
    )
    loss_cap: float | None = Field(
        None,
        gt=1,
        title="Cap on one example's loss",
        description="Caps each example's forget loss at this multiple of α, so that the steps go to the examples that "
        "are still remembered. The paper has no cap.",
    )
    fixed_multiplier: float = Field(
        1.0,
        gt=0,
        title="Fixed multiplier",
        description="The constant value of λ under the ablation `fixed-multiplier`.",
    )
    stop: Stop = ConstraintSettings.with_default("stop", "settled")
    learning_rate: float = ConstraintSettings.with_default("learning_rate", 2e-4)
