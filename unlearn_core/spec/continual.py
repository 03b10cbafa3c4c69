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
    """The settings that decide, with `[recipe]` and a variant, how a stream is learnt."""

    tasks: int = Field(
        5,
        ge=2,
        le=100,
        title="Tasks",
        description="The classes are divided into this many tasks. If they do not divide evenly, the first tasks get "
        "one more.",
    )
    order: Literal["given", "shuffled"] = Field(
        "given", title="Class order", description="The order of the classes: the data's own, or one drawn by the seed."
    )
    memory: int = Field(
        200,
        ge=0,
        le=_MOST_MEMORY,
        title="Memory",
        description="The number of images kept for replay. With 0, nothing is replayed.",
    )
    replay_size: int | None = Field(
        None,
        ge=1,
        le=65_536,
        title="Replay batch",
        description="The number of images drawn from the memory for a step. If unset, it is the recipe's batch size.",
    )
    logit_weight: float = Field(
        0.3,
        ge=0,
        title="Weight of replayed logits",
        description="The weight α of the replayed logits in DER, DER++ and X-DER.",
    )
    label_weight: float = Field(
        0.5,
        ge=0,
        title="Weight of replayed labels",
        description="The weight β of the replayed labels in DER++ and X-DER.",
    )
    joint_factor: int = Field(
        3,
        ge=1,
        le=100,
        title="Joint training's epochs",
        description="Joint training gets this many times the recipe's epochs. Replay doubles the images that a "
        "learner sees, so a learner could beat joint training with equal epochs.",
    )
    norm: Norm = Field("linf", title="Norm in training", description="The norm of the attack that a defence trains on.")
    epsilon: float = Field(
        0.1,
        ge=1e-6,
        le=1000,
        title="Radius ε in training",
        description="The radius of the attack in training, for pixels from 0 to 1. 8/255 is 0.0314.",
    )
    attack_steps: int = Field(
        10,
        ge=1,
        le=100,
        title="PGD steps in training",
        description="The PGD steps of the attack in training. RAER counts how many of them fool the model.",
    )
    trades_weight: float = Field(
        6.0, ge=0, title="TRADES weight", description="The weight β that TRADES gives to the divergence under attack."
    )
    alpha: float = Field(
        3.5,
        ge=0,
        le=100,
        title="AFLC's α",
        description="The α that `aflc-past` and `aflc-current` subtract from their offsets.",
    )
    future_prior: bool = Field(
        True,
        title="AFLC's future prior",
        description="Whether AFLC gives the classes of future tasks the mean offset, and not the largest one.",
    )
    threshold: int = Field(
        5,
        ge=0,
        le=101,
        title="RAER's threshold",
        description="RAER admits an image to the memory if fewer PGD steps than this fool the model. With 0, nothing "
        "is admitted, and the run warns.",
    )

    def used_by(self, variant: Variant) -> dict[str, Any]:
        """Return only the settings that the variant uses, so that changing the others keeps its cached streams."""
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
        description="The variants to train, as a list or separated by commas. A variant joins with `+` a learner "
        "(`er`, `der`, `der++`, `xder`, `no-replay`, `joint`) and any of a defence (`at`, `trades`), a calibration "
        "(`aflc`, `aflc-past`, `aflc-current`) and `raer`.",
    )
    seeds: int = Field(
        5,
        ge=1,
        le=100,
        title="Seeds",
        description="Each variant learns the tasks this many times, with other weights, batches and memory. The "
        "splits and the class order stay the same.",
    )
    baselines: bool = Field(
        True,
        title="Add the baselines",
        description="Also trains the lower and the upper bound, and each variant without each of its modules and "
        "without its defence. CRD, FRI, RRD and the gradient cosine need these.",
    )
    memory_sweep: Annotated[list[Annotated[int, Field(ge=0, le=_MOST_MEMORY)]], Field(max_length=20), AS_LIST] = Field(
        [],
        title="Other memory sizes",
        description="Other memory sizes to train with, for the chart of the gradient cosine.",
    )
    sweep_seeds: int = Field(
        2,
        ge=1,
        le=100,
        title="Seeds for those",
        description="The number of seeds for the other memory sizes, up to as many as the run has.",
    )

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
    name: Attack = Field(
        "pgd", title="Attack", description="The attack behind every attacked accuracy. `square` uses no gradient."
    )
    norm: Norm | None = Field(
        None, title="Norm", description="The norm of the attack in testing. If unset, it is the norm of training."
    )
    epsilon: float | None = Field(
        None,
        ge=1e-6,
        le=1000,
        title="Radius ε",
        description="The radius of the attack in testing. If unset, it is the radius of training. For the other norm "
        "it is converted by ε₂ = ε∞ √d / 4, where an image has d values.",
    )
    steps: int = Field(
        20,
        ge=1,
        le=10_000,
        title="PGD steps",
        description="The number of PGD steps. Each has a length of 2.5 ε / steps.",
    )
    restarts: int = Field(
        1,
        ge=1,
        le=1000,
        title="Restarts",
        description="The number of random restarts. An image counts as correct only if no step of any restart fools "
        "the model.",
    )
    queries: int = Field(
        300,
        ge=1,
        le=100_000,
        title="Square's queries",
        description="The queries that `square` may make for each image and restart.",
    )
    samples: int = Field(
        1000,
        ge=1,
        title="Images attacked",
        description="The most test images that are attacked, taken evenly from each task. Clean accuracy uses all of "
        "them.",
    )
