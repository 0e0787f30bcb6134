"""What a sweep measured."""

from dataclasses import dataclass
from typing import Any

from qdgan.evaluation.dials import TEMPERATURE
from qdgan.metrics import Score


@dataclass(frozen=True)
class Point:
    """The scores of one set of texts, and a few of those texts."""

    temperature: float | None  # None for real text
    scores: dict[str, Score]  # without those that are infinite or intractable for these texts
    samples: list[str]
    count: int  # how many texts were scored
    position: float | None  # of its curve's dial


@dataclass(frozen=True)
class Curve:
    """One run at every position of one dial, the safest first."""

    run: str
    method: str
    pi: float | None  # None for a method without that dial
    points: list[Point]
    log: list[dict[str, Any]]  # one entry an epoch, with `epoch`, `seconds`, `kept` and the method's figures
    dial: str = TEMPERATURE


@dataclass(frozen=True)
class Sweep:
    """Runs on the same data, measured alike."""

    title: str  # names the data
    curves: list[Curve]  # each run's over temperature, then each run's over the next dial
    real: Point  # held-out real text, scored like the samples; it lacks the metrics that need a generator
    notes: list[str]  # what a reader must know to compare these figures

    @property
    def dials(self) -> list[str]:
        return list(dict.fromkeys(curve.dial for curve in self.curves))

    def along(self, dial: str) -> list[Curve]:
        """A curve for each run."""
        return [curve for curve in self.curves if curve.dial == dial]
