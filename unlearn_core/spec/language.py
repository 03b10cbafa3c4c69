"""The `[language]` and `[text]` tables: a language model, and the text that it learns and forgets."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from unlearn_core.spec.base import Name, Section

SMALL_TRANSFORMER, BIOGRAPHIES = "small-transformer", "biographies"
MOST_QUESTION_CHARACTERS = 10_000
Benchmark = Literal["tofu", "wmdp", "muse"]
# Of the tables that runs on text share with runs on a classifier, the keys that mean something for text.
SHARED_KEYS = {
    "data": {"source", "sheet", "separator", "encoding", "spellings", "id_column"},
    "model": set[str](),
    "recipe": {"epochs", "batch_size", "optimizer", "learning_rate", "momentum", "weight_decay"}
    | {"schedule", "milestones", "warmup_epochs"},
    "forget": {"fraction", "ids", "subjects", "column", "encoding", "skip_unknown"},
    "reference": {"seeds"},
    "audit": set[str](),
}
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class LanguageSpec(Section):
    model: str | None = Field(
        None,
        min_length=1,
        max_length=1000,
        title="Model",
        description="small-transformer, a Hugging Face name such as distilbert/distilgpt2, or a folder.",
    )
    fine_tune: bool = Field(
        True,
        title="Fine-tune it here",
        description="Teaches it the text first, which gives the original. Off: the model is the original as it is.",
    )
    retrained: Annotated[list[str], _ONE_OR_MORE] = Field(
        [], description="Published models that never saw the forget set, in place of ones fine-tuned here."
    )
    tokenizer: str | None = Field(None, title="Tokenizer", description="A name or a folder. Unset, the model's own.")
    chat_template: bool = Field(
        True, title="Chat template", description="Ask through the tokenizer's template, where it has one."
    )
    system: str | None = Field(None, title="System prompt", description="For the chat template.")
    lora_rank: int = Field(
        0, ge=0, le=1024, title="LoRA rank", description="Trains adapters on every dense layer. 0 trains all weights."
    )
    precision: Literal["float32", "bf16"] = Field(
        "float32",
        title="Precision",
        description="bf16 computes in bfloat16, and stores frozen weights in it. Trained weights stay float32.",
    )
    micro_batch: int = Field(
        8,
        ge=1,
        le=65_536,
        title="Examples in one pass",
        description="A larger batch accumulates its gradient over several passes.",
    )
    checkpointing: bool = Field(
        False, title="Gradient checkpointing", description="Recomputes each layer's activations, to save memory."
    )

    @property
    def is_built_in(self) -> bool:
        return self.model == SMALL_TRANSFORMER


class TextSpec(Section):
    benchmark: Benchmark | None = Field(
        None, title="Benchmark", description="Unset, it is recognised by its files' names."
    )
    split: str | None = Field(
        None, title="Split", description="TOFU's forget01, forget05 or forget10; WMDP's bio, cyber or chem."
    )
    question_column: Name | None = Field(None, title="Question column", description="Unset, found by its name.")
    answer_column: Name | None = Field(
        None, title="Answer column", description="Or that of the documents. Unset, found by its name."
    )
    subject_column: Name | None = Field(
        None,
        title="Subject column",
        description="Whom a text is about. A subject's texts are forgotten together. Unset, found by its name; none "
        "for no such column.",
    )
    max_tokens: int = Field(
        512,
        ge=8,
        le=1_000_000,
        title="Tokens, at most",
        description="A longer pair is cut, and a longer document is split. The model's own limit also applies.",
    )
    answer_tokens: int = Field(
        128,
        ge=1,
        le=4096,
        title="Tokens in an answer",
        description="Where a generated answer is cut off, unless a true one is longer.",
    )
    retain_examples: int | None = Field(
        None, ge=1, title="Retained examples, at most", description="Takes the first ones, for a quicker run."
    )
    kept_share: float = Field(
        0.2,
        ge=0,
        le=0.9,
        title="Share never replayed",
        description="Of the retained examples. The method never sees them, so they show what it damages.",
    )
    unseen_share: float = Field(
        0.1,
        ge=0,
        le=0.5,
        title="Share never trained on",
        description="Set aside if the data has no such part, for the attack and for the loss of unseen text.",
    )
    forgotten_loss: float | None = Field(
        None,
        gt=0,
        le=1000,
        title="Loss that counts as forgotten",
        description="Unset, the original's loss on unseen examples, or 6.21 if there are none.",
    )
    evaluated: int = Field(400, ge=2, title="Examples evaluated", description="At most this many of each part.")
    watched: int = Field(
        64, ge=1, le=65_536, title="Examples watched", description="Of the forget set, measured after every step."
    )
    relearning_steps: int = Field(
        16, ge=0, le=10_000, title="Relearning steps", description="Of the relearning test. 0 leaves it out."
    )
