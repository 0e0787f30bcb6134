"""The dials between safe and varied texts. Each field is a keyword and a command-line option."""

from pydantic import Field

from qdgan.config import LARGEST_VOCABULARY, Checked


class Decoding(Checked):
    """How each text is drawn. The dials apply in this order, and each default changes nothing."""

    temperature: float = Field(default=1.0, ge=1e-6, le=1e6)
    top_k: int | None = Field(default=None, ge=1, le=LARGEST_VOCABULARY)
    top_p: float = Field(default=1.0, gt=0, le=1)
    beams: int = Field(default=1, ge=1, le=32)
    accept: float = Field(default=1.0, ge=0.01, le=1)

    def truncates(self, vocabulary: int) -> bool:
        return self.top_p < 1 or (self.top_k or vocabulary) < vocabulary

    def only_tempers(self, vocabulary: int) -> bool:
        """Whether texts follow the generator's own distribution at this temperature."""
        return not self.truncates(vocabulary) and self.beams == self.accept == 1


class Sampling(Checked):
    """How many texts to draw, and from which random numbers."""

    n: int = Field(ge=1, le=100_000_000)
    seed: int | None = Field(ge=0)
