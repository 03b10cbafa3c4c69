"""Running a spec in the caller's own process."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from unlearn_core.errors import RunError
from unlearn_core.experiments.admission import admit, kept_in_training, outline, run_name
from unlearn_core.experiments.cluster.address import check_address
from unlearn_core.experiments.cost import Estimate, estimate
from unlearn_core.experiments.datasets import read_source
from unlearn_core.experiments.terminal import TerminalMonitor
from unlearn_core.experiments.tuning.sequels import continued
from unlearn_core.spec.loading import SpecSource, load_spec
from unlearn_core.spec.plugin_loading import load_plugins, plugin_paths
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result


def run(
    spec_or_preset: SpecSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Sequence[str | os.PathLike[str]] = (),
    ray: str | None = None,
) -> Result:
    """Run a preset's name, a TOML file or a dict, keep the run in the store, and return its result.

    `overrides` maps dotted keys to values, as `--set` does. `plugins` and `ray` are as for `--plugin` and `--ray`. A
    wrong spec raises `InputError` before any training, and a run that fails or is cancelled raises `RunError`.
    """
    load_plugins(plugin_paths(plugins))
    return run_here(load_spec(spec_or_preset, overrides), ray=ray)


def checked(spec: Spec, store: Store) -> Spec:
    """Admitted, and examined if the model is the user's own. The quick checks come first."""
    with TerminalMonitor() as display:
        if not spec.is_own_model():
            return admit(spec, store, display)
        if spec.is_on_text():
            admit(spec, store, display)
        elif not spec.model.run:
            outline(spec, store, display)
    from unlearn_core.experiments.examination import examined

    return examined(spec, store)


def estimate_here(spec: Spec) -> Estimate:
    store = Store()
    spec = checked(spec, store)
    from unlearn_core.models.devices import resolve_device
    from unlearn_core.models.warm_up import multiply_adds_per_second

    device = resolve_device(spec.device)
    data = partial(read_source, spec.data, spec.seed, store, "if cheap", request=kept_in_training(spec, store))
    return estimate(spec, lambda: data().data, store, device.type, multiply_adds_per_second(device))


def run_here(spec: Spec, started: Callable[[str], None] = lambda run_id: None, ray: str | None = None) -> Result:
    store = Store()
    check_address(ray)
    spec = checked(spec, store)
    return _carry_out(store, spec, partial(store.runs.start, spec.to_dict(), run_name(spec, store)), started, ray)


def resume_here(
    run_id: str, trials: int | None, started: Callable[[str], None] = lambda run_id: None, ray: str | None = None
) -> Result:
    store = Store()
    check_address(ray)
    study = store.runs.get(run_id)
    spec = continued(study, trials, store)
    return _carry_out(store, spec, partial(store.runs.restart, study.id, spec.to_dict()), started, ray)


def _carry_out(
    store: Store,
    spec: Spec,
    own: Callable[[], AbstractContextManager[str]],
    started: Callable[[str], None],
    ray: str | None,
) -> Result:
    # Only now, so that a wrong spec is refused without waiting for torch.
    from unlearn_core.experiments.execution import execute
    from unlearn_core.models.devices import resolve_device

    resolve_device(spec.device)
    with own() as run_id, TerminalMonitor() as display:
        started(run_id)
        execute(store, run_id, display, ray=ray)
    result = store.runs.get(run_id)
    if result.status != "done":
        raise RunError(f"Run {run_id} was {result.status}.")
    return result
