from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Head only"
    about = "A control: lowers the forgotten classes' output bias. It scores well on accuracy, and removes nothing."
    is_control = True
    needs = frozenset({"classes"})

    margin: float = Field(
        5.0,
        ge=0,
        title="Margin",
        description="The biases are lowered until, on every forgotten sample, the forgotten logits are this far below "
        "another class's.",
        json_schema_extra=MAIN,
    )
