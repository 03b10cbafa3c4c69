from pydantic import Field

from unlearn_core.spec.method_settings import MAIN, TextRivalSettings


class Settings(TextRivalSettings):
    title = "NPO"
    about = "Makes each forgotten answer less likely than it was, and eases off once it is (arXiv 2404.05868)."

    beta: float = Field(
        0.1, gt=0, title="β", description="With a higher β, the forget term weakens sooner.", json_schema_extra=MAIN
    )
