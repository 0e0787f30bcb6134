"""The dials between safe and varied texts. Each field is a keyword and a command-line option."""

from typing import TypedDict

from pydantic import Field

from qdgan.config import LARGEST_VOCABULARY, LONGEST_TEXT, Checked


class Decoding(Checked):
    """How each text is drawn. The dials apply in this order, and each default changes nothing."""

    prompt_bonus: float = Field(default=0.0, ge=0, le=100)
    repetition_penalty: float = Field(default=1.0, ge=0.01, le=100)
    no_repeat_ngram: int = Field(default=0, ge=0, le=100)
    min_length: int = Field(default=0, ge=0, le=LONGEST_TEXT)
    max_length: int | None = Field(default=None, ge=1, le=2 * LONGEST_TEXT)
    temperature: float = Field(default=1.0, ge=1e-6, le=1e6)
    top_k: int | None = Field(default=None, ge=1, le=LARGEST_VOCABULARY)
    top_p: float = Field(default=1.0, gt=0, le=1)
    beams: int = Field(default=1, ge=1, le=32)
    accept: float = Field(default=1.0, ge=0.01, le=1)

    # A search for the likeliest text, in place of sampling. A finished beam scores its log-probability over
    # its length to the power of the penalty.
    search: bool = False
    length_penalty: float = Field(default=1.0, ge=-10, le=10)

    @property
    def penalises(self) -> bool:
        return any((self.prompt_bonus, self.repetition_penalty != 1, self.no_repeat_ngram, self.min_length))

    def truncates(self, vocabulary: int) -> bool:
        return self.top_p < 1 or (self.top_k or vocabulary) < vocabulary

    def only_tempers(self, vocabulary: int) -> bool:
        """Whether texts follow the generator's own distribution at this temperature."""
        return not self.truncates(vocabulary) and self.beams == self.accept == 1 and not self.penalises


class Dials(TypedDict, total=False):
    """`Decoding` as keywords. None leaves a dial to the run."""

    prompt_bonus: float | None
    repetition_penalty: float | None
    no_repeat_ngram: int | None
    min_length: int | None
    max_length: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    beams: int | None
    accept: float | None
    length_penalty: float | None


class Sampling(Checked):
    """How many texts to draw, and from which random numbers."""

    n: int = Field(ge=1, le=100_000_000)
    seed: int | None = Field(ge=0)
