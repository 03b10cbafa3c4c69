"""What a run is called until it is renamed."""

from pathlib import Path
from typing import TYPE_CHECKING

from unlearn_core.spec.convex import SIMULATED
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.wording import counted

if TYPE_CHECKING:
    from unlearn_core.spec.run_spec import Spec


def name_of(spec: "Spec", is_further: bool) -> str:
    count, source = len(spec.compare.methods), Path(spec.data.source).name
    if spec.kind == "tune":
        untouched = spec.model_copy(update={"kind": spec.base_kind, "method": type(spec.method)(name=spec.method.name)})
        return f"Tuning: {name_of(untouched, is_further)}"
    if spec.kind == "continual":
        variants = spec.continual.variants
        who = f"{len(variants)} variants learn" if len(variants) > 1 else f"{variants[0]} learns"
        return f"{who} {source} in {spec.continual.tasks} tasks"
    if spec.kind == "certified-scaling":
        return f"The cost of certified noise, on {source}{' data' * (source == SIMULATED)}"
    if spec.kind == "certified-stream":
        return f"{counted(spec.stream.requests, 'certified deletion')} from {source}"
    if spec.source_free.weights:
        return f"Source-free removal of {source} from {Path(spec.source_free.weights).name}"
    action = {
        "source-free": "Source-free removal of",
        "unlearn": f"{spec.method.label()} {'also ' * is_further}forgets",
        "explore": "A look at",
        "compare": f"{count} methods forget" if count > 1 else f"{spec.compare.methods[0].label()} forgets",
    }[spec.kind]
    if spec.is_on_text() and spec.forget == ForgetSpec():  # the data says what goes
        return f"{action} {spec.text.split or 'the forget set'} of {source}"
    learner = f", as learnt by {spec.model.variant}" if spec.model.variant else ""
    return f"{action} {spec.forget.describe()} in {source}{learner}"
