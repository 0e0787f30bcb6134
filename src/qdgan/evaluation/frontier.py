"""The frontier of quality against diversity, over all runs and settings."""

import math
import re
from dataclasses import dataclass

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.evaluation.dials import TEMPERATURE

# Beyond these, a high quality score says more about short or copied texts than about good ones.
LENGTH_TOLERANCE = 0.15  # a share of real text's mean length
NOVELTY_TOLERANCE = 0.10  # below real text's novelty

# Families of metrics, the preferred one first, each with the sign that makes more of it better.
QUALITY = {"nll-oracle": -1, "bleu": 1, "lm-score": -1}
DIVERSITY = {"self-bleu": -1, "distinct": 1, "nll-test": -1, "entropy": 1, "unique": 1}


@dataclass(frozen=True)
class Axis:
    """A metric, or a sum of metrics measured on separate texts, and which way is better."""

    metrics: tuple[str, ...]
    sign: int

    @property
    def name(self) -> str:
        return " + ".join(self.metrics)

    def value(self, point: Point) -> float:
        return sum(value(point, metric) for metric in self.metrics)

    def merit(self, point: Point) -> float:
        return self.sign * self.value(point)

    def measures(self, point: Point) -> bool:
        return math.isfinite(self.value(point))

    def margin(self, point: Point) -> float:
        """Half the width of the 95% interval, or 0 without one."""
        scores = [point.scores[metric] for metric in self.metrics]
        return math.hypot(*((s.high - s.low) / 2 for s in scores if s.high is not None and s.low is not None))


@dataclass(frozen=True)
class Setting:
    """One run at one position of one dial."""

    curve: Curve
    point: Point

    def __str__(self) -> str:
        curve, point = self.curve, self.point
        if curve.dial == TEMPERATURE:
            return f"run '{curve.run}' at temperature {point.temperature:g}"
        return f"run '{curve.run}' with --{curve.dial} {point.position:g} --temperature {point.temperature:g}"

    def rivals(self, best: Setting) -> bool:
        """Whether a tie with `best` is news: this is another run, or needs no dial but temperature."""
        return self.curve.run != best.curve.run or self.curve.dial == TEMPERATURE != best.curve.dial


def family(metric: str) -> tuple[str, int]:
    """A metric's name without its n-gram order, and that order, or 0."""
    ordered = re.fullmatch(r"(.+)-(\d+)", metric)
    return (ordered[1], int(ordered[2])) if ordered else (metric, 0)


def value(point: Point, metric: str) -> float:
    return point.scores[metric].value if metric in point.scores else math.nan


def settings(sweep: Sweep, *axes: Axis) -> list[Setting]:
    """Every point of every curve, but for those without a finite figure on one of these axes."""
    everything = (Setting(curve, point) for curve in sweep.curves for point in curve.points)
    return [setting for setting in everything if all(axis.measures(setting.point) for axis in axes)]


def metric_names(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(metric for setting in settings(sweep) for metric in setting.point.scores))


def trade_off(sweep: Sweep) -> tuple[Axis, Axis] | None:
    """The axes of quality and of diversity, if the sweep measured both."""
    quality = axis_among(sweep, QUALITY)
    # The oracle's likelihood goes with the likelihood of held-out texts, as in the papers.
    on_oracle = quality is not None and quality.name == "nll-oracle"
    diversity = axis_among(sweep, {"nll-test": -1} | DIVERSITY if on_oracle else DIVERSITY)
    return (quality, diversity) if quality and diversity and settings(sweep, quality, diversity) else None


def frontier(sweep: Sweep, quality: Axis, diversity: Axis) -> list[Setting]:
    """The settings that no other beats on one axis without losing on the other, the most varied first."""
    ranked = sorted(
        settings(sweep, quality, diversity),
        key=lambda setting: (-diversity.merit(setting.point), -quality.merit(setting.point)),
    )
    front = ranked[:1]
    for setting in ranked[1:]:
        if quality.merit(setting.point) > quality.merit(front[-1].point):
            front.append(setting)
    return front


def flaws(point: Point, real: Point) -> dict[str, str]:
    """Why this point's quality score cannot be taken at face value, by the metric that shows it."""
    found = {}
    novelty, real_novelty = value(point, "novelty"), value(real, "novelty")
    if novelty < real_novelty - NOVELTY_TOLERANCE:
        found["novelty"] = f"only {novelty:.0%} of its texts are new, against {real_novelty:.0%} of real ones"
    length, real_length = value(point, "length"), value(real, "length")
    if abs(length - real_length) > LENGTH_TOLERANCE * real_length:
        found["length"] = f"its texts average {length:.1f} tokens, against {real_length:.1f} for real ones"
    return found


def axis_among(sweep: Sweep, families: dict[str, int]) -> Axis | None:
    """The highest order of the first of these families that the sweep measured along the most dials."""
    by_order = sorted(metric_names(sweep), key=lambda metric: -family(metric)[1])
    axes = (Axis((m,), sign) for name, sign in families.items() for m in by_order if family(m)[0] == name)

    def reach(axis: Axis) -> int:
        """How many further dials have this figure throughout, not only where they change nothing."""
        further = [dial for dial in sweep.dials if dial != TEMPERATURE]
        return sum(all(axis.measures(p) for c in sweep.along(dial) for p in c.points) for dial in further)

    return max((axis for axis in axes if settings(sweep, axis)), key=reach, default=None)
