"""A continual run's summary and warnings, from each variant's scores on each seed. Free of torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unlearn_core.data.dataset import SampleSet
from unlearn_core.data.tasks import task_classes
from unlearn_core.evaluation.continual.scores import ACCURACIES, Scores, crd, fri, rrd, spread
from unlearn_core.spec.run_spec import Spec
from unlearn_core.spec.variants import JOINT, Variant
from unlearn_core.wording import some_of

_HEADLINE = (*ACCURACIES, "last_task")


def with_relatives(seed: Mapping[Variant, Scores]) -> dict[Variant, dict[str, float]]:
    """Adds CRD, FRI and RRD wherever the seed has the variant that they are measured from."""
    found = {variant: dict(scores) for variant, scores in seed.items()}
    for variant, own in found.items():
        if variant.defence and (plain := seed.get(variant.undefended)):
            own |= {"crd": crd(plain, own), **({} if variant.learner == JOINT else {"fri": fri(plain, own)})}
        if variant.defence and variant != variant.joint and (joint := seed.get(variant.joint)):
            own["rrd"] = rrd(joint, own)
    return found


def summary_of(seeds: Sequence[Mapping[Variant, Scores]], listed: list[Variant]) -> dict[str, Any]:
    measures = {
        variant.name: {key: spread([seed[variant][key] for seed in seeds]) for key in scores}
        for variant, scores in seeds[0].items()
    }
    shares = [
        {
            "module": module,
            "variant": variant.name,
            "added_to": other.name,
            **{key: spread([seed[variant][key] - seed[other][key] for seed in seeds]) for key in _HEADLINE},
        }
        for variant in listed
        for module, other in variant.ablations().items()
        if other in seeds[0]
    ]
    means = {variant.name: {key: measures[variant.name][key]["mean"] for key in _HEADLINE} for variant in listed}
    return {"seeds": len(seeds), "variants": means, "measures": measures, "modules": shares}


# Of accuracy. Two attacks of equal strength differ by less, and so do two equally good models.
_GAP = 0.02


def memory_warnings(spec: Spec, classes: pd.DataFrame) -> list[str]:
    """`classes` has each class's count in each variant's final memory, on each seed."""
    settings, warnings = spec.continual, []
    for variant in (each for each in settings.listed() if each.selection and settings.memory):
        stored = classes[classes["variant"] == variant.name].pivot(index="seed", columns="label", values="stored")
        if not stored.to_numpy().any():
            warnings.append(
                f"{variant.name} replayed nothing: no image had k below the threshold of {settings.threshold}. Raise "
                "continual.threshold."
            )
        elif settings.memory >= 10 * stored.shape[1] and (starved := int((stored == 0).any(axis=1).sum())):
            warnings.append(
                f"{variant.name} ended with no image of some class in its memory, on {starved} of {len(stored)} seeds. "
                "RAER refuses the classes that are easy to attack."
            )
    return warnings


def bound_warnings(seeds: pd.DataFrame) -> list[str]:
    means = seeds.groupby("variant", sort=False)["class_clean"].mean()
    accuracy = {Variant.named(str(name)): value for name, value in means.items()}
    beaten = (each.joint.name for each, own in accuracy.items() if own > accuracy.get(each.joint, 1) + _GAP)
    return [
        f"{name} is no upper bound here: a learner beats it on clean images, so the measures against it, RRD and the "
        "cosine, say little. Raise continual.joint_factor, or change the recipe."
        for name in dict.fromkeys(beaten)
    ]


def masking_warnings(strengths: pd.DataFrame, norm: str, radius: float) -> list[str]:
    own = strengths[(strengths["norm"] == norm) & np.isclose(strengths["radius"], radius, atol=0)]
    means = own.pivot_table("accuracy", "variant", "attack")
    masked = means.index[means["pgd"] - means[["square", "fgsm"]].min(axis=1) > _GAP].tolist()
    return [
        f"The gradients of {some_of(masked)} may be masked: FGSM, or the attack without gradients, fools more images "
        "than PGD. Raise attack.steps or attack.restarts before believing the attacked accuracies."
    ] * bool(masked)


def stream_warnings(spec: Spec, data: SampleSet) -> list[str]:
    settings, warnings = spec.continual, []
    sizes = [len(classes) for classes in task_classes(data, settings, spec.seed)]
    if sizes[0] != sizes[-1]:
        warnings.append(
            f"{sum(sizes)} classes do not divide into {len(sizes)} tasks, so {sizes.count(sizes[0])} of them have "
            f"{sizes[0]} classes, and the rest {sizes[-1]}. Every task counts the same in a mean."
        )
    if sizes[-1] == 1:
        warnings.append("A task of one class is always right when the task is given, which flatters those accuracies.")
    listed = settings.listed()
    if not settings.memory and any(variant.replays for variant in listed):
        warnings.append("The memory is 0, so nothing is replayed.")
    if settings.threshold > settings.attack_steps and any(variant.selection for variant in listed):
        warnings.append(f"RAER admits every image: k is at most {settings.attack_steps}, below the threshold.")
    if spec.continual.memory_sweep and not settings.swept():
        warnings.append(
            "continual.memory_sweep was left out. It takes another size than the memory's own, a learner with a "
            "memory, and continual.baselines."
        )
    for key, table in (("continual", settings), ("attack", spec.attack)):
        if (table.norm or settings.norm) == "linf" and (radius := table.epsilon or 0) >= 0.5:
            warnings.append(
                f"A radius of {radius:g} can turn any image grey, since pixels run from 0 to 1. For {radius:g}/255, "
                f"set {key}.epsilon to {radius / 255:.3g}."
            )
    return warnings
