"""Which run and setting to use, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from qdgan.evaluation.curves import Point, Sweep
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.evaluation.frontier import (
    LENGTH_TOLERANCE,
    NOVELTY_TOLERANCE,
    Axis,
    Setting,
    axis_among,
    flaws,
    settings,
    trade_off,
)

# Families of metrics, as for the frontier's axes.
CLOSENESS = {"mauve": 1, "ms-jaccard": 1, "fbd": -1, "forward-kl": -1, "nll-test": -1}
DIVERGENCES = ("forward-kl", "reverse-kl")


@dataclass(frozen=True)
class Recommendation:
    setting: Setting | None  # None where the metrics cannot decide
    sentence: str
    rule: str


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
    if closeness := axis_among(sweep, CLOSENESS):
        return _closest(sweep, closeness, "real text")
    return Recommendation(
        None,
        "These metrics cannot say which run to use; sweep again with the default --metrics.",
        "Quality alone favours a generator that repeats itself, and diversity alone favours noise. "
        "A choice needs both, or one measure of how close the texts are to real ones.",
    )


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
