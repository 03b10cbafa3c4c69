"""A continual run's summary, from each variant's scores on each seed. Free of torch."""

from collections.abc import Mapping, Sequence
from typing import Any

from unlearn_core.audit.continual.scores import ACCURACIES, Scores, crd, fri, rrd, spread
from unlearn_core.spec.variants import JOINT, Variant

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
