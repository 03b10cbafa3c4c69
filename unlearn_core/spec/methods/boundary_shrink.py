from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, DescentSettings


class Settings(DescentSettings):
    title = "Boundary shrink"
    about = "Trains each forget sample toward the class across its nearest decision boundary (arXiv 2303.11570)."

    attack_step: float = Field(
        0.1,
        gt=0,
        le=1,
        title="Attack step",
        description="The size of the FGSM step that finds the nearest other class, as a share of the inputs' range.",
        json_schema_extra=MAIN,
    )
