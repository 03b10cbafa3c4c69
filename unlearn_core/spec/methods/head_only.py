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
        description="How far below another class's logit the forgotten ones end, on every forgotten sample.",
        json_schema_extra=MAIN,
    )
