from typing import ClassVar, Literal

from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, DescentSettings


class Settings(DescentSettings):
    title = "CUPID"
    about = (
        "Splits the forget set by sharpness, finds the weights that the sharp samples rely on, and sends "
        "a different part of the gradient to each pathway (arXiv 2602.21773)."
    )
    implies: ClassVar = {("variant", "paper"): {"learning_rate": 1e-5, "epochs": 1, "stop": "budget"}}
    when_matched: ClassVar = {"watch": "whole"}

    variant: Literal["default", "paper"] = Field(
        "default",
        title="Variant",
        description="paper: one epoch at a rate of 1e-5. default: a higher rate, until the samples are forgotten.",
        json_schema_extra=MAIN,
    )
    partition: Literal["top", "knee"] = Field(
        "top",
        title="Partition",
        description="The causal set is a top share of the samples by sharpness, or those above the curve's knee.",
    )
    causal_share: float = Field(
        0.05,
        gt=0,
        le=1,
        title="Causal share of the samples",
        description="The paper's k: the share of sharpest forgotten samples that forms the causal set.",
        json_schema_extra=MAIN,
    )
    mask_share: float = Field(
        0.5,
        gt=0,
        le=1,
        title="Causal share of the weights",
        description="The share of most salient weights that forms the causal pathway, the paper's mask m.",
        json_schema_extra=MAIN,
    )
    mask_scope: Literal["global", "layer"] = Field(
        "global", title="Mask scope", description="Rank the weights over the whole network, or within each layer."
    )
    eta: float = Field(
        1e-3, gt=0, le=10, title="Sharpness step", description="η: how far the weights move along a sample's gradient."
    )
    sharpness: Literal["exact", "first-order"] = Field(
        "exact",
        title="Sharpness",
        description="first-order saves about a third of the time. Its error is measured on some of the samples.",
    )
    curvature: Literal["gauss-newton", "hutchinson", "empirical-fisher"] = Field(
        "gauss-newton",
        title="Curvature",
        description="gauss-newton is the exact Hessian diagonal of a ReLU network. hutchinson is the true diagonal "
        "of any network, with noise. empirical-fisher is the mean squared gradient, a cheaper stand-in.",
    )
    weighting: Literal["relative", "raw"] = Field(
        "relative",
        title="Sharpness weight",
        description="ω for a batch: its mean sharpness over the forget set's mean (relative), or undivided (raw).",
    )
    causal_batch: int = Field(
        256,
        ge=1,
        title="Causal samples per step",
        description="The causal gradient uses the whole causal set, or this many of it at random if it is larger.",
    )
    ablation: Literal["none", "no-partition", "no-mask", "projection-only", "bias-only", "no-weighting"] = Field(
        "none", title="Ablation", description="Leave out one part of the method, as in the paper's ablation study."
    )
    watch: Literal["parts", "whole"] = Field(
        "parts",
        title="Stop rule watches",
        description="parts: the causal and the bias set must each be forgotten. whole: the forget set, as for others.",
    )
