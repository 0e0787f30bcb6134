"""The settings that every method shares. Each field is a keyword, a command-line option and a TOML key."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from qdgan.errors import InputError, suggest

LONGEST_TEXT = 2048  # tokens
LARGEST_VOCABULARY = 200_000
FROM_SCRATCH = ("lstm", "transformer")
FOR_PROMPTS = "facebook/bart-base"


def from_data(description: str, **limits: Any) -> Any:
    """A setting that `training.defaults` chooses unless it is given."""
    return Field(None, description=description, **limits)


class Checked(BaseModel):
    """Settings that are checked before any work starts."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, options: Mapping[str, Any], source: str = "") -> Self:
        """`source` begins the message, to say where the options came from."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:  # settings that do not go together
                raise InputError(f"{source}{fault['ctx']['error']}") from None
            key = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                cause = f"is not a setting here. {suggest(flag(key), map(flag, cls.model_fields))}"
            elif fault["type"] == "missing":
                cause = "is missing."
            else:
                reason = fault["msg"].replace("Input", "it").removeprefix("Value error, ")
                cause = f"cannot be {fault['input']!r}: {reason}."
            raise InputError(f"{source}{flag(key)} {cause}") from None

    def fill(self, **choices: Any) -> Self:
        """These settings, with `choices` for those that were not given."""
        return self.model_copy(update={k: v for k, v in choices.items() if k not in self.model_fields_set})


def flag(key: str) -> str:
    return key.replace("_", "-")


class Settings(Checked):
    """How to train. A method with settings of its own adds them in a subclass, in its own file."""

    pretrains: ClassVar[bool] = False  # whether an MLE run comes first, unless there is an `init`

    method: str = Field(
        "pi", description="The objective: pi, mle, tailr, mixce, seqgan, leakgan, cot or gumbel."
    )
    model: str = Field(
        "lstm",
        description=f"lstm, transformer, or a pretrained model's name or folder. For prompts: {FOR_PROMPTS}.",
        min_length=1,
    )
    hidden: int = from_data("The size of the generator's vectors.", ge=1, le=4096)
    layers: int = from_data("The generator's depth.", ge=1, le=48)
    tokenizer: Literal["subword", "whitespace", "characters", "pretrained"] = Field(
        "subword", description="How texts are split into tokens. A pretrained model brings its own."
    )
    vocabulary: int = from_data("The most subwords or words to learn.", ge=1, le=LARGEST_VOCABULARY)
    max_length: int = from_data("Texts are cut after this many tokens.", ge=1, le=LONGEST_TEXT)

    text_column: str | None = Field(None, description="The column of a table that holds the texts.")
    prompt_column: str | None = Field(None, description="The column of the prompts, to learn replies.")
    reply_column: str | None = Field(None, description="The column of their replies.")
    verdict_column: str | None = Field(None, description="The column of the prompts' labels, such as NTA.")
    verdict_first: bool = Field(True, description="Predict the verdict, then write reasons for it.")
    question: str | None = Field(None, description="Appended to each prompt that does not end with it.")
    notice: str | None = Field(None, description="Shown once with the run's output.")
    prompt_length: int | None = from_data("The most tokens read of a prompt; all that fit.", ge=2)
    prompt_end: int | None = from_data("How many of those come from a long prompt's end; half.", ge=0)
    beams: int = Field(4, description="Of the search by which the run replies.", ge=1, le=32)
    repetition_penalty: float = Field(1.0, description="Of its replies; 1 is none.", ge=0.01, le=100)
    no_repeat_ngram: int = Field(0, description="No reply repeats so many tokens; 0 allows it.", ge=0, le=100)
    valid: str | None = Field(None, description="A file of validation texts.")
    init: str | None = Field(None, description="A run whose model, tokenizer and weights to start from.")

    epochs: int = from_data("Train exactly this many epochs.", ge=1, le=100_000)
    epoch_steps: int | None = Field(None, description="End each epoch after so many batches.", ge=1)
    patience: int = from_data("Stop after this many epochs without a better one; 0 never stops.", ge=0)
    keep: Literal["objective", "nll-oracle", "bleu-5"] = Field(
        "objective", description="What decides which epoch's weights are kept."
    )
    batch_size: int = from_data("Texts in each update.", ge=1, le=65_536)
    learning_rate: float = from_data("AdamW's highest rate.", gt=0)
    schedule: Literal["cosine", "constant"] = Field("cosine", description="How the learning rates change.")
    weight_decay: float = from_data("AdamW's weight decay.", ge=0)
    dropout: float = from_data("The share of features dropped in training.", ge=0, le=0.95)
    seed: int = Field(0, description="Decides the first weights, the batches and dropout.", ge=0, lt=2**63)

    device: Literal["auto", "cpu", "cuda", "mps"] = Field("auto", description="Where to train.")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Of matrix products in training; auto is bfloat16 where the hardware has it."
    )

    @model_validator(mode="after")
    def _columns_fit(self) -> Self:
        if (self.prompt_column is None) != (self.reply_column is None):
            raise ValueError("Give both --prompt-column and --reply-column, or only --text-column.")
        if self.prompt_column is not None and self.text_column is not None:
            raise ValueError("Give --text-column, or else --prompt-column and --reply-column.")
        if self.prompt_column is None and self.verdict_column is not None:
            raise ValueError("--verdict-column needs --prompt-column and --reply-column.")
        return self

    @property
    def columns(self) -> list[str]:
        """As `read_corpus` takes them."""
        named = self.text_column, self.reply_column, self.prompt_column, self.verdict_column
        return [column for column in named if column is not None]

    @property
    def pretrained(self) -> bool:
        return self.model not in FROM_SCRATCH

    def for_mle(self) -> Settings:
        """Those of the given settings that hold for an MLE run, from which the defaults are worked out."""
        shared = self.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        return Settings.check(shared | {"method": "mle"})

    def complete(self, mle: Settings, batches: int, length: float) -> Self:
        """Every choice made, given MLE's, the batches that the data fill, and the mean tokens in a text."""
        return self.fill(**mle.model_dump(exclude={"method"}))
