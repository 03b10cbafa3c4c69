"""The engine of Unlearn Lab. Names are imported on first use, so that importing the package loads no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unlearn_core.api.auditing import audit
    from unlearn_core.api.ledgers import create_ledger, open_ledger
    from unlearn_core.api.running import run
    from unlearn_core.api.stored_run import load_model, load_run
    from unlearn_core.api.suspects import suspects
    from unlearn_core.api.unlearning import unlearn
    from unlearn_core.convex.source_free import forget_source_free
    from unlearn_core.errors import InputError, RunError
    from unlearn_core.geometry.curvature import hessian_diagonal
    from unlearn_core.geometry.sample_sharpness import sharpness
    from unlearn_core.spec.plugins import architecture, method

__all__ = [
    "InputError",
    "RunError",
    "architecture",
    "audit",
    "create_ledger",
    "forget_source_free",
    "hessian_diagonal",
    "load_model",
    "load_run",
    "method",
    "open_ledger",
    "run",
    "sharpness",
    "suspects",
    "unlearn",
]

_MODULES = {
    "InputError": "errors",
    "RunError": "errors",
    "audit": "api.auditing",
    "load_model": "api.stored_run",
    "load_run": "api.stored_run",
    "create_ledger": "api.ledgers",
    "open_ledger": "api.ledgers",
    "forget_source_free": "convex.source_free",
    "hessian_diagonal": "geometry.curvature",
    "architecture": "spec.plugins",
    "method": "spec.plugins",
    "run": "api.running",
    "sharpness": "geometry.sample_sharpness",
    "suspects": "api.suspects",
    "unlearn": "api.unlearning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
