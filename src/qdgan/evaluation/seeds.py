"""What an experiment measured, and its means over seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.evaluation.dials import DIALS
from qdgan.metrics import Score


@dataclass(frozen=True)
class Trial:
    """One system with one seed."""

    system: str
    family: str  # the same for all the systems of one grid
    baseline: str | None  # the system to compare it with
    seed: int
    run: str  # its folder's name
    method: str
    pi: float | None
    state: str  # "done", "not trained", "partly measured" or "failed"
    failure: str = ""
    seconds: float | None = None  # of training
    hardware: str = ""
    log: list[dict[str, Any]] = field(default_factory=list)
    curves: dict[str, list[Point]] = field(default_factory=dict)  # by dial, the safest first
    replies: dict[str, Point] = field(default_factory=dict)  # by how they were decoded


@dataclass(frozen=True)
class Findings:
    title: str
    split: str
    trials: list[Trial]
    real: Point
    real_replies: dict[str, Point]
    levels: list[float] | None  # of NLL-test, at which to compare systems on an oracle's data
    notes: list[str]

    @property
    def systems(self) -> dict[str, list[Trial]]:
        systems = defaultdict(list)
        for trial in self.trials:
            systems[trial.system].append(trial)
        return dict(systems)

    def points(self, system: str, dial: str) -> dict[float, list[Point]]:
        """Each seed's point at each position, the safest first."""
        found = defaultdict(list)
        for trial in self.systems[system]:
            for point in trial.curves.get(dial, []):
                found[point.position or 0].append(point)
        return dict(sorted(found.items(), reverse=DIALS[dial].higher_is_safer))

    def replies(self, system: str) -> dict[str, list[Point]]:
        found = defaultdict(list)
        for trial in self.systems[system]:
            for decoding, point in trial.replies.items():
                found[decoding].append(point)
        return dict(found)

    def means(self) -> Sweep:
        """A curve for each system and dial, with the samples and the log of its first seed."""
        curves = []
        for dial in DIALS:
            for system, trials in self.systems.items():
                if points := [mean_point(own) for own in self.points(system, dial).values()]:
                    first = next(trial for trial in trials if trial.curves.get(dial))
                    curves.append(Curve(system, first.method, first.pi, points, first.log, dial))
        return Sweep(self.title, curves, self.real, [])


def over_seeds(values: Sequence[float], signature: str = "") -> Score:
    """The mean, and Student's 95% interval if there are several values."""
    mean, count = fmean(values), len(values)
    if count < 2 or not math.isfinite(mean):
        return Score(mean, None, None, signature)
    margin = float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count)
    return Score(mean, mean - margin, mean + margin, signature)


def mean_point(points: Sequence[Point]) -> Point:
    scores = defaultdict(list)
    for point in points:
        for metric, score in point.scores.items():
            scores[metric].append(score)
    means = {m: over_seeds([score.value for score in own], own[0].signature) for m, own in scores.items()}
    return replace(points[0], scores=means)


def mean_replies(points: Sequence[Point]) -> Point:
    """A single seed keeps its intervals over the prompts, since pretrained models seldom get more."""
    return points[0] if len(points) == 1 else mean_point(points)
