from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, SearchSettings


class Settings(SearchSettings):
    title = "Influence"
    about = "One step along the forget set's influence, through the inverse Fisher matrix (arXiv 2304.04934)."
    needs = frozenset({"retain"})
    strength_key = "scale"

    scale: float | None = Field(
        None,
        gt=0,
        title="Step size",
        description="The step size α. If unset, it is raised until the data is forgotten.",
        json_schema_extra=MAIN,
    )
    damping: float = Field(
        0.1, gt=0, title="Damping", description="This is added to the diagonal of the Fisher matrix."
    )
    fisher_samples: int = Field(
        512,
        ge=1,
        title="Samples in the Fisher matrix",
        description="The number of retained samples, drawn at random, that the Fisher matrix is computed from.",
    )
    iterations: int = Field(
        15,
        ge=1,
        le=1000,
        title="Solver iterations",
        description="The conjugate-gradient iterations that apply the inverse of the Fisher matrix.",
    )
