"""A continual learner with its defence and its modules, named like `er+at+aflc+raer`."""

import re
from dataclasses import dataclass, replace
from typing import Self

from unlearn_core.errors import InputError, suggest

LEARNERS = ("er", "der", "der++", "xder")
_NO_REPLAY, JOINT = "no-replay", "joint"
DEFENCES = ("at", "trades")
# The paper does not say which classes get α, so each reading has a name.
CALIBRATIONS = ("aflc", "aflc-past", "aflc-current")

_SPELLINGS = {"x-der": "xder", "derpp": "der++"}
_SLOTS = {"defence": DEFENCES, "calibration": CALIBRATIONS, "selection": ("raer",)}


@dataclass(frozen=True)
class Variant:
    learner: str
    defence: str | None = None
    calibration: str | None = None
    selection: str | None = None

    @classmethod
    def named(cls, name: str, key: str = "variant") -> Self:
        """The switches may come in any order and case."""
        text = re.sub(r"^der\+\+(?=\+|$)", "derpp", "".join(name.lower().split()))
        learner, *switches = (_SPELLINGS.get(part, part) for part in text.split("+"))
        if learner not in (learners := (*LEARNERS, _NO_REPLAY, JOINT)):
            raise InputError(f"{key}: '{name}' should start with a learner. {suggest(learner, learners)}")
        slot_of = {switch: slot for slot, choices in _SLOTS.items() for switch in choices}
        chosen: dict[str, str] = {}
        for switch in switches:
            if switch not in slot_of:
                raise InputError(f"{key}: '{name}' has the unknown part '{switch}'. {suggest(switch, slot_of)}")
            if (other := chosen.setdefault(slot_of[switch], switch)) != switch:
                raise InputError(f"{key}: '{name}' has both {other} and {switch}. List a variant for each.")
        variant = cls(learner, **chosen)
        if variant.selection and not variant.replays:
            raise InputError(f"{key}: RAER chooses what enters the memory, and {learner} has none.")
        return variant

    @property
    def name(self) -> str:
        return "+".join(filter(None, (self.learner, self.defence, self.calibration, self.selection)))

    @property
    def replays(self) -> bool:
        return self.learner in LEARNERS

    @property
    def undefended(self) -> "Variant":
        """What CRD and FRI are measured from."""
        return Variant(self.learner)

    @property
    def without_modules(self) -> "Variant":
        return Variant(self.learner, self.defence)

    @property
    def joint(self) -> "Variant":
        """The upper bound, for RRD and the gradients' cosine."""
        return Variant(JOINT, self.defence)

    def ablations(self) -> dict[str, "Variant"]:
        """What is added -> the variant without it."""
        found, reading = {}, (self.calibration or "").removeprefix("aflc")
        if self.calibration:
            found[f"AFLC{reading}"] = replace(self, calibration=None)
        if self.selection:
            found["RAER"] = replace(self, selection=None)
        return {**found, f"AFLC{reading} and RAER": self.without_modules} if len(found) == 2 else found


def baselines_of(variants: list[Variant]) -> list[Variant]:
    """What the measures of `variants` need beside them, and the two bounds."""
    needed = [each for variant in variants for each in (variant.undefended, *variant.ablations().values())]
    needed += [Variant(_NO_REPLAY), *(each.joint for each in (*needed, *variants))]
    return [variant for variant in dict.fromkeys(needed) if variant not in variants]
