"""What the decoder and the objectives ask of a generator."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from qdgan.data.batching import Batch, sorted_batches
from qdgan.data.tokens import Tokens
from qdgan.models.dropout import dropout
from qdgan.models.output import OutputLayer
from qdgan.models.weights import load_weights, weights_of

State = tuple[Any, ...]  # tensors with a row for each text, unless a generator has its own `select`

START = 0  # the first input: the end token where there is one, as if another text had just ended


@dataclass(frozen=True)
class Leak:
    """The further sizes of LeakGAN's generator, under the names of their settings."""

    discriminator_size: int
    widths: list[int]
    filters: list[int]
    highway: str
    goal_size: int
    block: int


@dataclass(frozen=True)
class Source:
    """What a pretrained model is, and the special tokens that it expects."""

    config: dict[str, Any]
    special_tokens: dict[str, str]
    head: list[int]  # before a prompt
    tail: list[int]  # after it
    lead: list[int]  # before a reply
    gap: int  # in place of hidden tokens
    unknown: int | None
    window: int  # the most tokens that it reads
    tied: bool  # whether the output matrix is the embedding; Flan-T5's configuration says so wrongly

    @property
    def has_encoder(self) -> bool:
        return bool(self.config.get("is_encoder_decoder"))

    def room_for_reply(self, prompt: int) -> int:
        """In tokens. A decoder's window holds the prompt too."""
        return self.window - len(self.lead) - (0 if self.has_encoder else prompt + len(self.head + self.tail))

    def room_for_prompt(self, reply: int) -> int:
        return self.window - len(self.head + self.tail) - (0 if self.has_encoder else reply + len(self.lead))


@dataclass(frozen=True)
class Shape:
    """All that it takes to build a generator again."""

    model: str
    vocabulary: int
    hidden: int
    layers: int
    end: int | None  # the end token; without one, every text is `longest` tokens long
    longest: int  # where decoding stops
    leak: Leak | None = None
    source: Source | None = None


def look_up(inputs: Tensor, table: Tensor) -> Tensor:
    """The rows of `table` for token ids, or their mixtures for soft vectors."""
    return (inputs @ table).float() if inputs.is_floating_point() else F.embedding(inputs, table)


class Generator(nn.Module, ABC):
    """A left-to-right model of texts. A subclass says how inputs become features; `output` does the rest."""

    first = START  # the input from which a text's first token is predicted
    precision = torch.float32  # of a pretrained model's products; small ones gain only in training

    def __init__(
        self, shape: Shape, dropout: float, ends: tuple[nn.Embedding, OutputLayer] | None = None
    ) -> None:
        super().__init__()
        self.shape, self.dropout = shape, dropout
        self.embedding, self.output = ends or (
            nn.Embedding(shape.vocabulary, shape.hidden),
            OutputLayer(shape.hidden, shape.vocabulary),
        )

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    @abstractmethod
    def start(self, rows: int) -> State:
        """The state before any input."""

    @abstractmethod
    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Features after each embedded input, both [rows, steps, hidden]: from the start, or for one step."""

    def read(self, prompts: Batch) -> State:
        """The state from which replies to these prompts start."""
        raise NotImplementedError("only pretrained models read prompts")

    def history(self, prompts: Batch) -> Tensor:
        """The tokens that count as written before each reply, after padding of -1."""
        return prompts.tokens[:, :0]

    def running(self) -> AbstractContextManager[object]:
        """Surrounds each pass over a batch."""
        return nullcontext()

    def opening(self, texts: Batch) -> State:
        """The state before these texts."""
        if texts.prompts is None:
            return self.start(len(texts.tokens))
        return texts.start or self.read(texts.prompts)

    def having_read(self, texts: Batch) -> Batch:
        """The same texts, whose prompts no later pass has to read again."""
        with self.running():
            return texts if texts.prompts is None else replace(texts, start=self.read(texts.prompts))

    def adopt(self, other: Generator) -> None:
        """Start out as `other`."""
        load_weights(self, weights_of(other))

    def embed(self, inputs: Tensor) -> Tensor:
        return self.drop(look_up(inputs, self.embedding.weight))

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Features [rows, hidden] for the next token, after ids [rows] or soft vectors [rows, vocabulary]."""
        features, state = self.advance(self.embed(inputs)[:, None], state)
        return self.drop(features[:, 0]), state

    def select(self, state: State, rows: Tensor) -> State:
        """The state of the given rows, which may repeat."""
        return tuple(part.index_select(0, rows) for part in state)

    def features(self, batch: Batch) -> Tensor:
        """What each token is predicted from: [texts, steps, hidden]."""
        inputs = F.pad(batch.tokens[:, :-1], (1, 0), value=self.first)
        with self.running():
            features, _ = self.advance(self.embed(inputs), self.opening(batch))
        return self.drop(features)

    def log_probs(self, batch: Batch, temperature: float = 1.0) -> Tensor:
        """Of each token after those before it: [texts, steps], 0 at padding, which costs nothing here."""
        features, tokens, mask = self.features(batch).flatten(0, 1), batch.tokens.flatten(), batch.mask
        if mask.all():
            return self.output.log_probs(features, tokens, temperature).view(mask.shape)
        real = mask.flatten().nonzero()[:, 0]
        log_probs = self.output.log_probs(features.index_select(0, real), tokens[real], temperature)
        return log_probs.new_zeros(len(tokens)).index_copy(0, real, log_probs).view(mask.shape)

    def nll(self, texts: Tokens, temperature: float = 1.0) -> NDArray[np.float64]:
        """The negative log-likelihood of each whole text, in nats."""
        return self.nll_at(texts, [temperature]).ravel()

    @torch.no_grad()
    def nll_at(self, texts: Tokens, temperatures: Sequence[float]) -> NDArray[np.float64]:
        """[temperatures, texts]. Each further temperature costs little."""
        nll = np.zeros((len(temperatures), len(texts)))
        for rows in sorted_batches(texts):
            batch, lengths = Batch.of(texts, rows, self.device), texts.lengths[rows]
            features, tokens = self.features(batch)[batch.mask], batch.tokens[batch.mask]
            log_probs = self.output.log_probs_at(features, tokens, temperatures).cpu().numpy()
            nll[:, rows] = -np.add.reduceat(log_probs, lengths.cumsum() - lengths, axis=1, dtype=np.float64)
        return nll

    def drop(self, features: Tensor) -> Tensor:
        return dropout(features, self.dropout) if self.training and self.dropout else features
