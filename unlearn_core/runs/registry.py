"""The kinds of run by name, and the two things that are asked of any spec before it runs. Free of torch."""

from functools import cache

from unlearn_core.problems.modality import DeviceSpeed, Estimate, Workspace
from unlearn_core.problems.registry import modality_of
from unlearn_core.runs.kind import RunKind
from unlearn_core.spec.kinds import KIND_SCHEMAS
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store


def register_kind(kind: RunKind) -> None:
    """Adds a kind of run. A spec can then name it, in this process."""
    KIND_SCHEMAS[kind.schema.name] = kind.schema
    _kinds()[kind.schema.name] = kind


def kind_named(name: str) -> RunKind:
    return _kinds()[name]


def validate(spec: Spec, workspace: Workspace, *, with_model: bool = True) -> Spec:
    """Checks a spec against its data and its model, and returns it with every default settled.

    Args:
        spec: As the user wrote it.
        workspace: Reads the data. Give the same one to the run, so that the data is read once.
        with_model: False leaves out the checks that load torch. See `needs_torch`.

    Raises:
        InputError: naming the key that is wrong.
    """
    modality, is_checked = modality_of(spec), with_model and needs_torch(spec)
    if is_checked:
        spec = modality.with_model_settings(spec, workspace)
    spec = kind_named(spec.kind).validate(spec, workspace)
    if is_checked:
        modality.check_model(spec, workspace)
    return spec


def needs_torch(spec: Spec) -> bool:
    """Whether `validate` loads torch to check the spec's model."""
    return kind_named(spec.base_kind).has_own_model(spec)


def estimate(spec: Spec, workspace: Workspace, device: DeviceSpeed) -> Estimate:
    """What a validated spec will cost on the device."""
    return kind_named(spec.kind).estimate(spec, workspace, device)


def run_name(spec: Spec, store: Store) -> str:
    """What a run of a validated spec is called."""
    earlier = store.runs.several([spec.model.run] if spec.model.run else [])
    return spec.default_name(builds_on=earlier[0].kind if earlier else None)


@cache
def _kinds() -> dict[str, RunKind]:
    # Imported only now, since comparisons and studies look up other kinds here.
    from unlearn_core.runs.compare.kind import CompareKind
    from unlearn_core.runs.continual.kind import ContinualKind
    from unlearn_core.runs.heads.kind import ScalingKind, SourceFreeKind, StreamKind
    from unlearn_core.runs.tune.kind import TuneKind
    from unlearn_core.runs.unlearn.kind import ExploreKind, SuspectsKind, UnlearnKind

    built_in = (
        UnlearnKind(),
        ExploreKind(),
        SuspectsKind(),
        CompareKind(),
        TuneKind(),
        ContinualKind(),
        SourceFreeKind(),
        ScalingKind(),
        StreamKind(),
    )
    return {kind.schema.name: kind for kind in built_in}
