"""Naming the data that stages and runs came from, so that the same id means the same sample. Free of torch."""

from unlearn_core.spec.data import BUILT_IN_SOURCES
from unlearn_core.spec.language import BIOGRAPHIES
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.cache import StageCache
from unlearn_core.store.home import Store
from unlearn_core.store.origins import Origin


def source_name(source: str, seed: int) -> str:
    """The built-in images are the same under each of their names, and each seed makes up other biographies."""
    if source in BUILT_IN_SOURCES:
        return "fashion"
    return f"{source}/{seed}" if source == BIOGRAPHIES else source


def cache_for(store: Store, spec: Spec, digest: str) -> StageCache:
    """`digest` is that of the samples' content."""
    return store.cache.of(Origin(source_name(spec.data.source, spec.seed), digest))
