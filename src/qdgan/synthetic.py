"""The papers' synthetic data: an oracle's samples, with the oracle beside them."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
from pydantic import Field, model_validator

from qdgan.config import LARGEST_VOCABULARY, LONGEST_TEXT, Checked
from qdgan.data.corpus import FEWEST_TEXTS, ORACLE_FILE
from qdgan.data.tokenizers import Tokenizer
from qdgan.decoding.options import Decoding
from qdgan.decoding.sampling import Sampler
from qdgan.errors import InputError
from qdgan.models.oracle import build_oracle, random_weights, read_weights
from qdgan.outputs import refuse_existing, replacing, write_lines
from qdgan.progress import progress, say

MOST_TOKENS = 100_000_000  # so that the training file stays small enough to be read


class OracleSettings(Checked):
    length: int = Field(ge=1, le=LONGEST_TEXT)
    vocabulary: int = Field(ge=2, le=LARGEST_VOCABULARY)
    texts: int = Field(ge=FEWEST_TEXTS, le=10_000_000)
    seed: int = Field(ge=0)

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if (tokens := self.texts * self.length) > MOST_TOKENS:
            raise ValueError(
                f"That makes {tokens:,} tokens, and the limit is {MOST_TOKENS:,}. Lower --texts or --length."
            )
        return self


def write_oracle(
    out: str | PathLike[str],
    *,
    length: int = 20,
    vocabulary: int | None = None,
    weights: str | PathLike[str] | None = None,
    texts: int = 10_000,
    seed: int = 0,
) -> Path:
    """Write `texts` training texts, and half as many each for validation and testing.

    The oracle is read from `weights`, or drawn from `seed` with `vocabulary` tokens, 5,000 by default.
    """
    size = 5000 if vocabulary is None else vocabulary
    OracleSettings.check({"length": length, "vocabulary": size, "texts": texts, "seed": seed})
    if weights is not None and vocabulary is not None:
        raise InputError("The oracle in --weights has its own vocabulary. Leave out --vocabulary.")
    out, counts = Path(out), {"valid.txt": texts // 2, "test.txt": texts // 2, "train.txt": texts}
    refuse_existing(out, (*counts, ORACLE_FILE))
    rng = np.random.default_rng(seed)
    tensors = random_weights(size, rng) if weights is None else read_weights(Path(weights))
    oracle = build_oracle(tensors, length)
    tokenizer = Tokenizer.numbers(oracle.shape.vocabulary)
    sampler, nats = Sampler(oracle, Decoding(), rng), dict.fromkeys(counts, 0.0)

    def lines(name: str) -> Iterator[str]:
        for left in range(counts[name], 0, -sampler.texts_at_once()):
            drawn = sampler.draw(min(left, sampler.texts_at_once()))
            nats[name] += drawn.nll.sum()
            bar.update(len(drawn.nll))
            yield from map(str.strip, tokenizer.decode(drawn.tokens))

    with replacing(out, new=True) as folder, progress(sum(counts.values()), "Sampling", "texts") as bar:
        for name in counts:
            write_lines(folder / name, lines(name))
        (folder / ORACLE_FILE).write_bytes(safetensors.torch.save(tensors))
    entropy = nats["train.txt"] / (texts * length)
    say(f"Wrote {texts:,} training texts to {out}. The oracle's entropy is {entropy:.3f} nats a token.")
    return out
