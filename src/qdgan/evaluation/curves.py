"""What a sweep measured."""

from dataclasses import dataclass
from typing import Any

from qdgan.metrics import Score


@dataclass(frozen=True)
class Point:
    """The scores of one set of texts, and a few of those texts."""

    temperature: float | None  # None for real text
    scores: dict[str, Score]
    samples: list[str]
    count: int  # how many texts were scored


@dataclass(frozen=True)
class Curve:
    """One run at every temperature, coldest first."""

    run: str
    method: str
    pi: float | None  # None for a method without that dial
    points: list[Point]
    log: list[dict[str, Any]]  # one entry an epoch, with `epoch`, `seconds`, `train-nll`, `valid-nll`, `kept`


@dataclass(frozen=True)
class Sweep:
    """Runs on the same data, measured alike."""

    title: str  # names the data
    curves: list[Curve]
    real: Point  # held-out real text, scored like the samples; it lacks the metrics that need a generator
    notes: list[str]  # what a reader must know to compare these figures
