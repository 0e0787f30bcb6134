"""The papers' synthetic data: an oracle's samples, with the oracle beside them."""

from os import PathLike
from pathlib import Path

import numpy as np
import safetensors.torch
from pydantic import Field

from qdgan.config import LARGEST_VOCABULARY, LONGEST_TEXT, Checked
from qdgan.data.corpus import FEWEST_TEXTS, ORACLE_FILE
from qdgan.data.tokenizers import Tokenizer
from qdgan.decoding.sampling import sample
from qdgan.errors import InputError
from qdgan.models.oracle import build_oracle, random_weights, read_weights
from qdgan.progress import say


class OracleSettings(Checked):
    length: int = Field(ge=1, le=LONGEST_TEXT)
    vocabulary: int = Field(ge=2, le=LARGEST_VOCABULARY)
    texts: int = Field(ge=FEWEST_TEXTS, le=10_000_000)
    seed: int = Field(ge=0)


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
    for name in (*counts, ORACLE_FILE):
        if (out / name).exists():
            raise InputError(f"{out / name} exists already. Choose another --out.")
    rng = np.random.default_rng(seed)
    tensors = random_weights(size, rng) if weights is None else read_weights(Path(weights))
    oracle = build_oracle(tensors, length)
    tokenizer = Tokenizer.numbers(oracle.shape.vocabulary)
    samples = {name: sample(oracle, count, 1.0, rng) for name, count in counts.items()}
    out.mkdir(parents=True, exist_ok=True)
    (out / ORACLE_FILE).write_bytes(safetensors.torch.save(tensors))
    for name, drawn in samples.items():
        lines = (text.strip() + "\n" for text in tokenizer.decode(drawn.tokens))
        (out / name).write_text("".join(lines), encoding="utf-8")
    entropy = samples["train.txt"].nll.mean() / length
    say(f"Wrote {texts:,} training texts to {out}. The oracle's entropy is {entropy:.3f} nats a token.")
    return out
