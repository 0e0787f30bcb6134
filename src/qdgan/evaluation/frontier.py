"""Which runs and settings are best: the frontier of quality against diversity, and the one to use."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.evaluation.dials import DIALS, TEMPERATURE

# Beyond these, a high quality score says more about short or copied texts than about good ones.
LENGTH_TOLERANCE = 0.15  # a share of real text's mean length
NOVELTY_TOLERANCE = 0.10  # below real text's novelty

# Families of metrics, the preferred one first, each with the sign that makes more of it better.
QUALITY = {"nll-oracle": -1, "bleu": 1, "lm-score": -1}
DIVERSITY = {"self-bleu": -1, "distinct": 1, "nll-test": -1, "entropy": 1, "unique": 1}
CLOSENESS = {"mauve": 1, "ms-jaccard": 1, "fbd": -1, "forward-kl": -1, "nll-test": -1}
DIVERGENCES = ("forward-kl", "reverse-kl")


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


@dataclass(frozen=True)
class Recommendation:
    setting: Setting | None  # None where the metrics cannot decide
    sentence: str
    rule: str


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
    quality = _axis(sweep, QUALITY)
    # The oracle's likelihood goes with the likelihood of held-out texts, as in the papers.
    on_oracle = quality is not None and quality.name == "nll-oracle"
    diversity = _axis(sweep, {"nll-test": -1} | DIVERSITY if on_oracle else DIVERSITY)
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


def recommend(sweep: Sweep) -> str:
    """One sentence on which run to use, and how to generate from it."""
    return recommendation(sweep).sentence


def recommendation(sweep: Sweep) -> Recommendation:
    divergence = Axis(DIVERGENCES, -1)
    if settings(sweep, divergence):
        return _closest(sweep, divergence, "the oracle")
    axes = trade_off(sweep)
    # Real text sets the bar for diversity, which needs a figure for it that a generator can reach.
    if axes and axes[1].measures(sweep.real) and axes[1].name != "nll-test":
        return _best_of_the_varied(sweep, *axes)
    if closeness := _axis(sweep, CLOSENESS):
        return _closest(sweep, closeness, "real text")
    return Recommendation(
        None,
        "These metrics cannot say which run to use; sweep again with the default --metrics.",
        "Quality alone favours a generator that repeats itself, and diversity alone favours noise. "
        "A choice needs both, or one measure of how close the texts are to real ones.",
    )


def _axis(sweep: Sweep, families: dict[str, int]) -> Axis | None:
    """The highest order of the first of these families that the sweep measured along the most dials."""
    by_order = sorted(metric_names(sweep), key=lambda metric: -family(metric)[1])
    axes = (Axis((m,), sign) for name, sign in families.items() for m in by_order if family(m)[0] == name)

    def reach(axis: Axis) -> int:
        """How many further dials have this figure throughout, not only where they change nothing."""
        further = [dial for dial in sweep.dials if dial != TEMPERATURE]
        return sum(all(axis.measures(p) for c in sweep.along(dial) for p in c.points) for dial in further)

    return max((axis for axis in axes if settings(sweep, axis)), key=reach, default=None)


def _closest(sweep: Sweep, closeness: Axis, target: str) -> Recommendation:
    candidates = settings(sweep, closeness)
    best = _best(candidates, closeness)
    reason = f"its texts come closest to {target} ({closeness.name} {closeness.value(best.point):.3f})"
    partial = len(sweep.dials) > 1 and len(candidates) < len(settings(sweep))
    return Recommendation(
        best,
        f"Use {best}: {reason}{_tie_clause(_runner_up(best, candidates, closeness))}.",
        f"The choice is the run and setting with the {'largest' if closeness.sign > 0 else 'smallest'} "
        f"{closeness.name}, which gets worse both with texts unlike {target} and with a lack of variety."
        + (" Settings that lack this figure take no part." if partial else ""),
    )


def _best_of_the_varied(sweep: Sweep, quality: Axis, diversity: Axis) -> Recommendation:
    real = sweep.real

    def gravity(setting: Setting) -> tuple[bool, bool]:
        found = flaws(setting.point, real)
        return "novelty" in found, "length" in found  # copying is the graver fault

    measured = settings(sweep, quality, diversity)
    least = min(map(gravity, measured))
    sound = [setting for setting in measured if gravity(setting) == least]
    all_varied = [setting for setting in measured if diversity.merit(setting.point) >= diversity.merit(real)]
    varied = [setting for setting in all_varied if gravity(setting) == least]
    if varied:
        best = _best(varied, quality)
        reason = (
            f"it has the best quality ({_against(quality, best.point, real)}) "
            "of the settings that are at least as varied as real text"
        )
        unfiltered = _best(all_varied, quality)
        rival = _runner_up(best, varied, quality) or _between_steps(best, sound, quality, diversity)
    else:
        best = _best(sound, diversity)
        reason = (
            "no setting is as varied as real text, "
            f"and this one comes closest ({_against(diversity, best.point, real)})"
        )
        unfiltered = _best(measured, diversity)
        rival = _runner_up(best, sound, diversity)
    if unfiltered is not best:
        reason += ", leaving aside those with copied texts or unnatural lengths"
    faults = " and ".join(flaws(best.point, real).values())
    warning = f", but read its samples first, because {faults}" if faults else ""
    return Recommendation(
        best,
        f"Use {best}: {reason}{warning}{_tie_clause(rival)}.",
        f"The choice is the best {quality.name} among the runs and settings whose {diversity.name} shows "
        "them to be at least as varied as real text, or else the most varied one. Short or copied texts "
        f"flatter a quality score, so a setting is passed over if its mean length is more than "
        f"{LENGTH_TOLERANCE:.0%} from real text's, or its share of new texts is more than "
        f"{NOVELTY_TOLERANCE * 100:.0f} points lower, as far as these were measured and unless none is left.",
    )


def _best(candidates: Sequence[Setting], axis: Axis) -> Setting:
    return max(candidates, key=lambda setting: axis.merit(setting.point))


def _against(axis: Axis, point: Point, real: Point) -> str:
    figure = f"{axis.name} {axis.value(point):.3f}"
    return f"{figure}, real text {axis.value(real):.3f}" if axis.measures(real) else figure


def _runner_up(best: Setting, candidates: Sequence[Setting], axis: Axis) -> str | None:
    """The best rival setting, if its interval meets the winner's."""
    others = [setting for setting in candidates if setting.rivals(best)]
    if not others:
        return None
    second = _best(others, axis)
    lead = axis.merit(best.point) - axis.merit(second.point)
    return str(second) if lead <= axis.margin(best.point) + axis.margin(second.point) else None


def _between_steps(
    best: Setting, candidates: Sequence[Setting], quality: Axis, diversity: Axis
) -> str | None:
    """A rival that matches the winner's quality at the winner's diversity, between two of its points.

    One step of temperature moves quality by several intervals, so of two runs on the same curve, the one
    whose step happens to fall nearest to real text's diversity would otherwise seem a clear winner.
    """
    target = diversity.merit(best.point)
    for cold, warm in pairwise(setting for setting in candidates if DIALS[setting.curve.dial].smooth):
        start, end = diversity.merit(cold.point), diversity.merit(warm.point)
        if cold.curve is warm.curve and cold.rivals(best) and start < target <= end:
            share = (target - start) / (end - start)
            merit = (1 - share) * quality.merit(cold.point) + share * quality.merit(warm.point)
            if quality.merit(best.point) - merit <= quality.margin(best.point) + quality.margin(cold.point):
                dial = "temperatures" if cold.curve.dial == TEMPERATURE else f"--{cold.curve.dial}"
                ends = f"{cold.point.position:g} and {warm.point.position:g}"
                return f"run '{cold.curve.run}' between {dial} {ends}"
    return None


def _tie_clause(rival: str | None) -> str:
    return f"; {rival} is not measurably worse" if rival else ""
