"""The `[continual]` and `[attack]` tables: a stream of tasks, who learns it, and how they are tested."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, field_validator

from unlearn_core.errors import InputError
from unlearn_core.spec.base import AS_LIST, Names, Section
from unlearn_core.spec.variants import JOINT, Variant, baselines_of

Norm = Literal["linf", "l2"]
Attack = Literal["pgd", "fgsm", "square"]
NORMS: dict[Norm, str] = {"linf": "ℓ∞", "l2": "ℓ2"}
EVASIONS: dict[Attack, str] = {"pgd": "PGD", "fgsm": "FGSM", "square": "Square"}
STREAM_MEASURES = {
    "class_clean": "All classes, clean",
    "class_attacked": "All classes, attacked",
    "task_clean": "Task given, clean",
    "task_attacked": "Task given, attacked",
    "last_task": "Last task, clean",
}
_MOST_VARIANTS, _MOST_MEMORY = 64, 1_000_000


class Course(NamedTuple):
    """One variant's one way through the stream."""

    variant: Variant
    memory: int
    number: int  # of its seed
    tested: bool  # or else only its gradients are wanted


class Learning(Section):
    """With `[recipe]` and a variant, all that decides how a stream is learnt."""

    tasks: int = Field(5, ge=2, le=100, title="Tasks", description="The classes are dealt into this many, in order.")
    order: Literal["given", "shuffled"] = Field(
        "given", title="Class order", description="The data's own, or one drawn from the seed."
    )
    memory: int = Field(200, ge=0, le=_MOST_MEMORY, title="Memory", description="Images kept for replay.")
    replay_size: int | None = Field(
        None, ge=1, le=65_536, title="Replay batch", description="Unset, as large as recipe.batch_size."
    )
    logit_weight: float = Field(0.3, ge=0, title="Weight of replayed logits", description="α of DER, DER++ and X-DER.")
    label_weight: float = Field(0.5, ge=0, title="Weight of replayed labels", description="β of DER++ and X-DER.")
    joint_factor: int = Field(
        3, ge=1, le=100, title="Joint training's epochs", description="As a multiple of recipe.epochs."
    )
    norm: Norm = Field("linf", title="Norm in training", description="Of the attack that a defence trains on.")
    epsilon: float = Field(
        0.1, ge=1e-6, le=1000, title="Radius ε in training", description="For pixels of 0 to 1. 8/255 is 0.0314."
    )
    attack_steps: int = Field(10, ge=1, le=100, title="PGD steps in training", description="RAER's k is out of these.")
    trades_weight: float = Field(6.0, ge=0, title="TRADES weight", description="β, on the divergence under attack.")
    alpha: float = Field(3.5, ge=0, le=100, title="AFLC's α", description="For aflc-past and aflc-current.")
    future_prior: bool = Field(
        True, title="AFLC's future prior", description="Classes still to come get the mean offset, not the largest."
    )
    threshold: int = Field(
        5, ge=0, le=101, title="RAER's threshold", description="An image is admitted if fewer PGD steps fool the model."
    )

    def used_by(self, variant: Variant) -> dict[str, Any]:
        """Without the settings of parts that it lacks, so that changing those keeps its cached streams."""
        lacks = {
            ("memory", "replay_size"): not variant.replays,
            ("logit_weight", "label_weight"): not variant.replays or variant.learner == "er",
            ("joint_factor",): variant.learner != JOINT,
            ("norm", "epsilon", "attack_steps"): not (variant.defence or variant.selection),
            ("trades_weight",): variant.defence != "trades",
            ("alpha", "future_prior"): not variant.calibration,
            ("threshold",): not variant.selection,
        }
        unused = {key for keys, is_lacking in lacks.items() if is_lacking for key in keys}
        return self.model_dump(include=set(Learning.model_fields) - unused)


class ContinualSpec(Learning):
    variants: Names = Field(
        ["er", "er+at", "er+at+aflc", "er+at+raer", "er+at+aflc+raer"],
        title="Variants",
        description="A learner (er, der, der++, xder, no-replay, joint), and any of: a defence (at, trades), a "
        "calibration (aflc, aflc-past, aflc-current) and raer.",
    )
    seeds: int = Field(5, ge=1, le=100, title="Seeds", description="Each variant learns the stream this many times.")
    baselines: bool = Field(
        True, title="Add the baselines", description="The two bounds, and what CRD, FRI, RRD and the cosine need."
    )
    memory_sweep: Annotated[list[Annotated[int, Field(ge=0, le=_MOST_MEMORY)]], Field(max_length=20), AS_LIST] = Field(
        [], title="Other memory sizes", description="Learnt as well, for the gradients' cosine."
    )
    sweep_seeds: int = Field(2, ge=1, le=100, title="Seeds for those", description="At most as many as the run has.")

    @field_validator("variants")
    @classmethod
    def _in_their_usual_spelling(cls, names: list[str]) -> list[str]:
        if not 0 < len(names) <= _MOST_VARIANTS:
            raise InputError(f"continual.variants: should list 1 to {_MOST_VARIANTS}, such as ['er', 'er+at'].")
        each = (part for name in names for part in name.split(","))
        return list(dict.fromkeys(Variant.named(name, "continual.variants").name for name in each))

    def learning(self) -> Learning:
        return Learning(**{key: getattr(self, key) for key in Learning.model_fields})

    def listed(self) -> list[Variant]:
        return [Variant.named(name) for name in self.variants]

    def trained(self) -> list[Variant]:
        return [*self.listed(), *(baselines_of(self.listed()) if self.baselines else [])]

    def on_seed(self, number: int) -> list[Course]:
        return [Course(variant, self.memory * variant.replays, number, True) for variant in self.trained()]

    def courses(self) -> list[Course]:
        return [*(course for number in range(self.seeds) for course in self.on_seed(number)), *self.swept()]

    def swept(self) -> list[Course]:
        sizes = sorted(set(self.memory_sweep) - {self.memory})
        variants = [variant for variant in self.listed() if variant.replays and variant.joint in self.trained()]
        numbers = range(min(self.sweep_seeds, self.seeds))
        return [Course(variant, size, number, False) for number in numbers for size in sizes for variant in variants]


class AttackSpec(Section):
    name: Attack = Field("pgd", title="Attack", description="Behind every attacked accuracy. square takes no gradient.")
    norm: Norm | None = Field(None, title="Norm", description="Unset, that of training.")
    epsilon: float | None = Field(
        None, ge=1e-6, le=1000, title="Radius ε", description="Unset, that of training, or its like in the other norm."
    )
    steps: int = Field(20, ge=1, le=10_000, title="PGD steps", description="Each is 2.5 ε / steps long.")
    restarts: int = Field(1, ge=1, le=1000, title="Restarts", description="An image has to withstand all of them.")
    queries: int = Field(300, ge=1, le=100_000, title="Square's queries", description="For each image and restart.")
    samples: int = Field(
        1000, ge=1, title="Images attacked", description="At most, evenly from each task. Clean accuracy takes all."
    )
