"""The tables of the runs on a linear head: `[head]`, `[source_free]`, `[scaling]`, `[certified]` and `[stream]`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from unlearn_core.errors import InputError
from unlearn_core.spec.base import AS_LIST, Section

SIMULATED = "simulated"
BACKBONES = ("pretrained", "trained")
MOST_FEATURES = 20_000
# cvxpy takes about 300 bytes for each probe and entry of H.
_MOST_PROGRAM_ENTRIES = 10_000_000

ESTIMATORS = {
    "closed-form": "Our closed form",
    "public": "Closed form, with public data",
    "sdp": "The paper's program, in cvxpy",
    "factorised": "The paper's program, factorised",
    "true-hessian": "The true Hessian",
    "neggrad": "NegGrad",
    "random-labels": "Random labels",
    "nothing": "Doing nothing",
}
MECHANISMS = {
    "gaussian": "Gaussian, one step",
    "laplace": "Laplace, one step",
    "laplace_two_steps": "Laplace, two steps",
    "nothing": "Doing nothing",
}
ONLY_THE_HEAD = (
    "Only the head is covered. The network behind its features was trained on the forgotten data, or may have been, "
    "and is unchanged."
)


def _above_zero(penalty: float) -> float:
    if penalty <= 0:
        raise PydanticCustomError(
            "penalty", "λ makes the optimum unique and bounds the distance to it, so set it above 0, such as 0.001"
        )
    return penalty


Penalty = Annotated[float, Field(le=1e6), AfterValidator(_above_zero)]
Epsilon = Annotated[float, Field(ge=1e-3, le=100)]
_RISING = AfterValidator(lambda values: sorted(set(values)))


class HeadSpec(Section):
    features: Literal["auto", "random", "table", "pretrained", "trained"] = Field(
        "auto",
        title="Features",
        description="`table`: the columns. `random`: seeded random ReLU features. `pretrained`: a network with "
        "ImageNet weights, by default ResNet-18 at 64 px. `trained`: your checkpoint, or a network trained here. "
        "`auto` is `table` for a table, and `random` for images and in the scaling experiment.",
    )
    dimension: int | None = Field(
        None,
        ge=2,
        le=MOST_FEATURES,
        title="Dimension",
        description="The number of features. If unset, there are 512 random features, or all those of a table or a "
        "network. A smaller number takes a seeded random choice of those.",
    )
    loss: Literal["squared", "logistic"] = Field(
        "squared",
        title="Loss",
        description="If unset, it is `squared` for source-free removal and `logistic` for certified removal. Squared "
        "loss is ½‖·‖² on one-hot targets. Two classes share one output, with targets of ±1.",
    )
    linearised_layers: int = Field(
        0,
        ge=0,
        le=8,
        title="Linearised layers",
        description="If above 0, this many of the network's last layers are linearised and fitted, which gives a "
        "mixed-linear model.",
    )


class SourceFreeSpec(Section):
    estimator: Literal["closed-form", "public", "sdp", "factorised"] = Field(
        "closed-form",
        title="Estimator",
        description="How the Hessian of the retained data is estimated. `public` adds the unlabelled validation split "
        "to our `closed-form`. `sdp` is the paper's program in cvxpy, and `factorised` solves that program for more "
        "features.",
    )
    penalty: Penalty = Field(
        1e-3, title="Penalty λ", description="The λ in Σ loss + (nλ/2)‖W‖², for n training rows. It must be above 0."
    )
    probes: int = Field(
        500,
        ge=2,
        le=100_000,
        title="Probes",
        description="The number m of random probes for `sdp` and `factorised`. They are drawn in ± pairs.",
    )
    shrinkage: float = Field(
        0.2,
        ge=0,
        le=1,
        title="Shrinkage",
        description="How far `sdp` and `factorised` shrink their Hessian toward its mean eigenvalue. The paper has 0.",
    )
    noise: float = Field(
        0.0,
        ge=0,
        le=1e6,
        title="Noise",
        description="The standard deviation of noise added to each weight, from the system's randomness. It certifies "
        "nothing.",
    )
    splits: int = Field(
        10,
        ge=1,
        le=100,
        title="Splits",
        description="How many times the training rows and a random request are drawn. Exported weights are from the "
        "first draw.",
    )
    train_size: int | None = Field(
        None,
        ge=4,
        title="Training rows",
        description="The number of training rows in each draw. If unset, all are used.",
    )
    sweeps: bool = Field(
        True,
        title="Sweeps",
        description="Also varies the number of probes, the share that is forgotten and the dimension.",
    )
    weights: str | None = Field(
        None,
        title="Weights",
        description="A file with your own head, if you have only its weights and the forgotten data.",
    )
    count: int | None = Field(
        None, ge=2, title="Rows trained on", description="The number of rows that your own head was fitted on."
    )

    @model_validator(mode="after")
    def _given_together(self) -> Self:
        if (self.weights is None) != (self.count is None):
            raise InputError("source_free.weights, source_free.count: give both, for a head of your own, or neither.")
        return self


class ScalingSpec(Section):
    sizes: Annotated[list[Annotated[int, Field(ge=16, le=MOST_FEATURES)]], AS_LIST, _RISING] | None = Field(
        None,
        title="Sizes",
        description="Each size is both the number of rows n and of features p. If unset, four sizes double up to "
        "2,000, or up to 500 for more than two classes, or up to what the data has.",
    )
    removed: Annotated[list[Annotated[int, Field(ge=1)]], AS_LIST, _RISING] = Field(
        [1, 5, 10],
        min_length=1,
        max_length=8,
        title="Rows in a request",
        description="The numbers of rows in one request, which the paper calls m.",
    )
    epsilon: Epsilon = Field(
        0.75,
        title="ε",
        description="The ε of the Gaussian guarantee. A smaller ε hides more. The run also tries a quarter to four "
        "times this value.",
    )
    penalty: Penalty = Field(1.0, title="Penalty λ", description="The λ in Σ loss + (λ/2)‖W‖². It must be above 0.")
    repeats: int = Field(6, ge=1, le=100, title="Repeats", description="How many times the data is drawn at each size.")
    calibration: int = Field(
        100,
        ge=2,
        le=1000,
        title="Calibration requests",
        description="The radius r is √m times the largest error among this many random requests. Twenty other "
        "requests are then measured.",
    )


class CertifiedSpec(Section):
    penalty: Penalty = Field(
        1.0,
        title="Penalty λ",
        description="The λ in Σ loss + (λ/2)‖W‖². It must be above 0, and stays the same as rows are deleted.",
    )
    radius: float = Field(
        1e-3,
        ge=1e-12,
        le=1e6,
        title="Radius r",
        description="Weights are released only within this distance r of retraining. A smaller radius takes more "
        "steps and less noise. Choose it without looking at the rows.",
    )
    epsilon: Epsilon = Field(
        0.5, title="ε for a request", description="The ε of one request. The noise has a standard deviation of r/ε."
    )


class StreamSpec(Section):
    requests: int = Field(
        200,
        ge=1,
        le=100_000,
        title="Requests",
        description="The number of requests, which are served one after another.",
    )
    request_size: int = Field(
        1,
        ge=1,
        title="Rows in a request",
        description="The number of rows in each request, drawn at random from those that remain.",
    )


def check_program(solver: str, dimension: int, probes: int) -> None:
    if solver == "sdp" and dimension**2 * max(probes, 500) > _MOST_PROGRAM_ENTRIES:
        raise InputError(
            f"source_free.estimator: with {dimension:,} features and {probes:,} probes the program is too large for "
            "cvxpy's memory. Use 'factorised', or at most 128 features (head.dimension) and 500 probes."
        )
