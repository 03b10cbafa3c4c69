from typing import ClassVar, Literal

from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, DescentSettings


class Settings(DescentSettings):
    title = "CUPID"
    about = (
        "Splits the forget set by sharpness, finds the weights that the sharp samples rely on, and sends "
        "a different part of the gradient to each pathway (arXiv 2602.21773)."
    )
    implies: ClassVar = {
        ("variant", "paper"): {"loss": "cross-entropy", "learning_rate": 1e-5, "epochs": 1, "stop": "budget"}
    }
    when_matched: ClassVar = {"watch": "whole"}

    variant: Literal["default", "paper"] = Field(
        "default",
        title="Variant",
        description="`paper` climbs the cross-entropy for one epoch at a rate of 1e-5. `default` distils, at a higher "
        "rate, and stops when the data is forgotten.",
        json_schema_extra=MAIN,
    )
    loss: Literal["distillation", "cross-entropy"] = Field(
        "distillation",
        title="Loss",
        description="The loss whose gradient is split. `cross-entropy` is the paper's, and is climbed without end. "
        "`distillation` is DELETE's: it moves toward the original's answers without the true class, and often does "
        "less harm to the other classes.",
    )
    partition: Literal["top", "knee"] = Field(
        "top",
        title="Partition",
        description="How the causal set is chosen. `top` takes a share of the sharpest samples. `knee` takes those "
        "above the knee of the sorted sharpness curve, which is its farthest point from its chord.",
    )
    causal_share: float = Field(
        0.05,
        gt=0,
        le=1,
        title="Causal share of the samples",
        description="The share of the sharpest forgotten samples that forms the causal set. The paper calls it k.",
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
        1e-3,
        gt=0,
        le=10,
        title="Sharpness step",
        description="The distance η that the weights move along a sample's gradient when its sharpness is measured.",
    )
    sharpness: Literal["exact", "first-order"] = Field(
        "exact",
        title="Sharpness",
        description="`first-order` skips the pass at the moved weights, which saves about a third of the time. Its "
        "error is measured on some of the samples.",
    )
    curvature: Literal["auto", "gauss-newton", "sampled", "hutchinson", "empirical-fisher"] = Field(
        "auto",
        title="Curvature",
        description="How the Hessian's diagonal is computed. `gauss-newton` is exact for a ReLU network, and "
        "takes a pass for each class. `sampled` estimates it in 16 passes, and `auto` does so above 20 classes. "
        "`hutchinson` is a noisy estimate for any network. `empirical-fisher` is the mean squared "
        "gradient, a cheaper substitute.",
    )
    weighting: Literal["relative", "raw"] = Field(
        "relative",
        title="Sharpness weight",
        description="The factor ω for a batch. `raw` is its mean sharpness, and `relative` divides that by the mean "
        "sharpness of all forgotten samples.",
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
        description="`parts`: the causal set and the bias set must each be forgotten. `whole`: they are judged "
        "together, as for other methods. Matched forgetting uses `whole`.",
    )
