from pathlib import Path

from pydantic import Field

from unlearn_core.spec.method_settings import ANY_REASON, MAIN, MethodSettings


class Settings(MethodSettings):
    title = "Unlearned elsewhere"
    about = "Scores a checkpoint that your own script unlearned from the same original."
    reasons = ANY_REASON
    needs = frozenset({"checkpoint"})
    replaces_model = True

    checkpoint: str = Field("", title="Unlearned checkpoint", description="The file with the unlearned model to score.")
    seconds: float | None = Field(
        None,
        ge=0,
        title="Seconds it took",
        description="How long your unlearning took. If unset, its time is left blank.",
        json_schema_extra=MAIN,
    )

    def label(self) -> str:
        return self.called or Path(self.checkpoint).name or self.title
