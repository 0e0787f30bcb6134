"""Generators behind one small protocol, and the oracle."""

from qdgan.models.generator import Generator, Shape
from qdgan.models.lstm import LSTM
from qdgan.models.transformer import Transformer

__all__ = ["Generator", "Shape", "build"]


def build(shape: Shape, dropout: float = 0.0) -> Generator:
    return {"lstm": LSTM, "transformer": Transformer}[shape.model](shape, dropout)
