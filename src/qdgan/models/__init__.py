"""Generators behind one small protocol, the oracle, and the discriminators."""

from qdgan.models.generator import Generator, Shape
from qdgan.models.leak import LeakGenerator
from qdgan.models.lstm import LSTM
from qdgan.models.transformer import Transformer

__all__ = ["Generator", "Shape", "build"]


def build(shape: Shape, dropout: float = 0.0) -> Generator:
    if shape.source is not None:
        from qdgan.models.pretrained import build_pretrained  # `transformers` takes seconds to load

        return build_pretrained(shape, dropout)
    if shape.leak is not None:
        return LeakGenerator(shape, dropout)
    return {"lstm": LSTM, "transformer": Transformer}[shape.model](shape, dropout)
