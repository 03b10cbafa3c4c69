"""The `[language]` and `[text]` tables: a language model, and the text that it learns and forgets."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from unlearn_core.spec.base import Name, Section

SMALL_TRANSFORMER, BIOGRAPHIES = "small-transformer", "biographies"
# The source of a run that has nothing but a pasted request.
GENERATED = "generated"
MOST_QUESTION_CHARACTERS, MOST_PASTED_CHARACTERS = 10_000, 200_000
EXPERIMENT = (
    "This is an experiment: the model is first taught the text, including what it is then to forget. The result is "
    "about that fine-tuned copy, and not about the published model."
)
Benchmark = Literal["tofu", "wmdp", "muse"]
# Of the tables that runs on text share with runs on a classifier, the keys that mean something for text.
SHARED_KEYS = {
    "data": {"source", "sheet", "separator", "encoding", "spellings", "id_column"},
    "model": {"run"},
    "recipe": {"epochs", "batch_size", "optimizer", "learning_rate", "momentum", "weight_decay"}
    | {"schedule", "milestones", "warmup_epochs"},
    "forget": {"fraction", "ids", "subjects", "column", "encoding", "skip_unknown"},
    "reference": {"seeds"},
    "audit": {"level", "references"},
}
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class LanguageSpec(Section):
    model: str | None = Field(
        None,
        min_length=1,
        max_length=1000,
        title="Model",
        description="`small-transformer`, or any causal language model that transformers can load, by its folder or "
        "by a Hugging Face name such as `distilbert/distilgpt2`.",
    )
    fine_tune: bool | None = Field(
        None,
        title="Teach it the text first",
        description="If on, the run is an experiment: it fine-tunes the model on the text to get the original, and "
        "again without the forgotten text for each retrained model. If off, the model is the original as it is. If "
        "unset, a model that recites the text is used as it is.",
    )
    retrained: Annotated[list[str], _ONE_OR_MORE] = Field(
        [], description="Published models that never saw the forgotten text. They replace the retrained models."
    )
    tokenizer: str | None = Field(
        None, title="Tokenizer", description="The name or the folder of a tokenizer. If unset, the model's own is used."
    )
    chat_template: bool = Field(
        True,
        title="Chat template",
        description="Formats questions with the tokenizer's chat template, if it has one. Otherwise they are written "
        "on two lines, as `Question: …` and `Answer: …`.",
    )
    system: str | None = Field(None, title="System prompt", description="The system prompt for the chat template.")
    lora_rank: int = Field(
        0,
        ge=0,
        le=1024,
        title="LoRA rank",
        description="Trains LoRA adapters of this rank on every dense layer, with α twice the rank. Fine-tuning and "
        "forgetting change the same adapters. With 0, all weights are trained.",
    )
    precision: Literal["float32", "bf16"] = Field(
        "float32",
        title="Precision",
        description="`bf16` computes in bfloat16, and stores frozen weights in it. Trained weights stay in float32, "
        "so that small steps are not rounded away.",
    )
    micro_batch: int = Field(
        8,
        ge=1,
        le=65_536,
        title="Examples in one pass",
        description="The most examples in one pass. A larger batch accumulates its gradient, which costs one more "
        "forward pass.",
    )
    checkpointing: bool = Field(
        False, title="Gradient checkpointing", description="Recomputes each layer's activations, to save memory."
    )

    @property
    def is_built_in(self) -> bool:
        return self.model == SMALL_TRANSFORMER

    @property
    def is_trained_here(self) -> bool:
        """Validation settles `fine_tune`. Until then, only the built-in model is sure to be."""
        return self.is_built_in if self.fine_tune is None else self.fine_tune


class TextSpec(Section):
    request: str | None = Field(
        None,
        max_length=MOST_PASTED_CHARACTERS,
        title="Text to forget",
        description="A pasted text to forget. `data.source` may then give retained and unseen text. Without it, the "
        "model generates them.",
    )
    forget_all: bool = Field(
        False,
        title="Forget all of it",
        description="Forgets every text of `data.source` that is not marked as holdout. A single document needs no "
        "such setting.",
    )
    benchmark: Benchmark | None = Field(
        None,
        title="Benchmark",
        description="The benchmark that the files belong to. If unset, it is recognised by their names.",
    )
    split: str | None = Field(
        None,
        title="Split",
        description="The part of the benchmark to forget: TOFU's `forget01`, `forget05` or `forget10`, or WMDP's "
        "`bio`, `cyber` or `chem`.",
    )
    question_column: Name | None = Field(
        None, title="Question column", description="The column with the questions. If unset, it is found by its name."
    )
    answer_column: Name | None = Field(
        None,
        title="Answer column",
        description="The column with the answers or the documents. If unset, it is found by its name.",
    )
    subject_column: Name | None = Field(
        None,
        title="Subject column",
        description="The column that says whom a text is about. A subject's texts are forgotten together. If unset, "
        "it is found by its name. `none` ignores subjects.",
    )
    max_tokens: int = Field(
        512,
        ge=8,
        le=1_000_000,
        title="Tokens, at most",
        description="A longer document is split for training, and measured on its start. A longer pair loses the end "
        "of its answer or the middle of its question. The run reports both. The model's own limit also applies.",
    )
    answer_tokens: int = Field(
        128,
        ge=1,
        le=4096,
        title="Tokens in an answer",
        description="A generated answer is cut off after this many tokens, or at the length of the longest true "
        "answer if that is more.",
    )
    retain_examples: int | None = Field(
        None,
        ge=1,
        title="Retained examples, at most",
        description="Uses only this many retained examples, from the start of the data, for a quicker run.",
    )
    kept_share: float = Field(
        0.2,
        ge=0,
        le=0.9,
        title="Share never replayed",
        description="The share of the retained text that the method never gets. It shows what the method damages, "
        "since even a poor method keeps the text that it replays.",
    )
    unseen_share: float = Field(
        0.1,
        ge=0,
        le=0.5,
        title="Share never trained on",
        description="The share that is never trained on, if the data has no holdout and the model is fine-tuned here. "
        "Half of it sets the target loss, and half serves the membership attack.",
    )
    forgotten_loss: float | None = Field(
        None,
        gt=0,
        le=1000,
        title="Loss that counts as forgotten",
        description="The mean loss at which the text counts as forgotten, which is also the controller's α. If unset, "
        "it is the original's loss on unseen text, or 6.21 if there is none.",
    )
    evaluated: int = Field(
        400,
        ge=2,
        title="Examples evaluated",
        description="The most examples of each part that are evaluated at the end.",
    )
    watched: int = Field(
        64,
        ge=1,
        le=65_536,
        title="Examples watched",
        description="The number of forgotten examples that are measured during the forgetting.",
    )
    relearning_steps: int = Field(
        16,
        ge=0,
        le=10_000,
        title="Relearning steps",
        description="The training steps of the relearning test. 0 leaves the test out.",
    )
