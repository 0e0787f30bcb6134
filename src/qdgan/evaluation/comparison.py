"""Does a system beat a baseline's whole temperature curve? Each seed is compared with the same seed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from statistics import fmean

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.evaluation.frontier import Axis, frontier, metric_names, trade_off, value
from qdgan.evaluation.seeds import Findings, Trial, over_seeds
from qdgan.metrics import Score

SEQGAN_LEVELS = (7.5, 7.7, 7.9, 8.1, 8.3)  # of NLL-test, which suit SeqGAN's oracle
BEST_OF = (Axis(("fbd",), -1), Axis(("mauve",), 1))
POSITION, GAP_CLOSED, CHANGE = "position", "gap closed", " change"

Figures = dict[str, float]
Reading = Callable[[Sequence[Point]], Figures]  # empty where a curve gives no answer


@dataclass(frozen=True)
class Row:
    system: str
    dial: str
    baseline: str | None
    by_seed: dict[int, Figures]  # of every seed that has this curve

    def values(self, figure: str) -> dict[int, float]:
        return {seed: own[figure] for seed, own in self.by_seed.items() if figure in own}

    def mean(self, figure: str) -> Score | None:
        return over_seeds(list(values.values())) if (values := self.values(figure)) else None


@dataclass(frozen=True)
class Table:
    title: str
    figures: list[str]
    rows: list[Row]
    real: Figures


def tables(findings: Findings) -> list[Table]:
    """Those that the measured metrics allow."""
    sweep, found = findings.means(), []
    measured, real = metric_names(sweep), findings.real
    axes = trade_off(sweep)
    if {"nll-oracle", "nll-test"} <= {*measured}:
        compared = [name for name in ("nll-oracle", "reverse-kl") if name in measured]
        for level in findings.levels or _levels(findings, sweep):
            reading = partial(_at_likelihood, level=level)
            found.append(_table(findings, f"At nll-test {level:g}", reading, compared))
    # On an oracle this is by entropy, and only beside dials such as top-p, which have no NLL-test.
    if axes and axes[1].measures(real) and axes[1].name != "nll-test":
        quality, diversity = axes
        title = f"At real text's {diversity.name} of {diversity.value(real):.3f}"
        reading = partial(crossing, metric=diversity.name, level=diversity.value(real))
        guards = [name for name in ("length", "novelty") if name in measured]
        found.append(_table(findings, title, reading, [quality.name], quality, guards))
    for axis in BEST_OF:
        if axis.name in measured:
            title, reading = f"The best {axis.name} of each curve", partial(_best, axis=axis)
            found.append(_table(findings, title, reading, [axis.name], axis))
    return found


def crossing(points: Sequence[Point], metric: str, level: float) -> Figures:
    """Every figure where `metric` first reaches `level`, on the straight line between two neighbours."""
    for a, b in pairwise(_figures(point) for point in points if math.isfinite(value(point, metric))):
        if min(a[metric], b[metric]) <= level <= max(a[metric], b[metric]):
            share = (level - a[metric]) / (b[metric] - a[metric] or 1)
            return {name: a[name] + share * (b[name] - a[name]) for name in a if name in b}
    return {}


def cool_branch(points: Sequence[Point]) -> list[Point]:
    """The points up to the lowest NLL-test. Warmer ones reach the same NLL-test again, with worse texts."""
    measured = [point for point in points if math.isfinite(value(point, "nll-test"))]
    nll = [value(point, "nll-test") for point in measured]
    return measured[: nll.index(min(nll)) + 1] if nll else []


def family_frontiers(findings: Findings, sweep: Sweep, quality: Axis, diversity: Axis) -> Sweep | None:
    """The π paper's Figure 2: each grid over π as the one frontier of its temperature curves.

    The curves that it replaces stay in the list without points, so that every other keeps its colour.
    """
    family = {trial.system: trial.family for trial in findings.trials}
    curves, merged = [], False
    for curve in sweep.curves:
        kin = [own for own in sweep.along(TEMPERATURE) if family[own.run] == family[curve.run]]
        if curve.dial != TEMPERATURE:
            curve = replace(curve, points=[])
        elif len({own.pi for own in kin}) > 1:
            front = frontier(replace(sweep, curves=kin), quality, diversity) if curve is kin[-1] else []
            points = [setting.point for setting in reversed(front)]
            curve, merged = Curve(f"{family[curve.run]}, any π", curve.method, None, points, curve.log), True
        curves.append(curve)
    return replace(sweep, curves=curves) if merged else None


def _figures(point: Point) -> Figures:
    figures = {name: score.value for name, score in point.scores.items() if math.isfinite(score.value)}
    return figures if point.position is None else figures | {POSITION: point.position}


def _at_likelihood(points: Sequence[Point], level: float) -> Figures:
    return crossing(cool_branch(points), "nll-test", level)


def _best(points: Sequence[Point], axis: Axis) -> Figures:
    measured = list(filter(axis.measures, points))
    return _figures(max(measured, key=axis.merit)) if measured else {}


def _levels(findings: Findings, sweep: Sweep) -> list[float]:
    """Five within the range of NLL-test that the curves share, or else within the baseline's."""
    spans = {}
    for curve in sweep.along(TEMPERATURE):
        if len(nll := [value(point, "nll-test") for point in cool_branch(curve.points)]) > 1:
            spans[curve.run] = min(nll), max(nll)
    if not spans:
        return []
    low, high = spans.get(findings.trials[0].baseline or "", next(iter(spans.values())))
    if low <= SEQGAN_LEVELS[0] and SEQGAN_LEVELS[-1] <= high:
        return list(SEQGAN_LEVELS)
    shared = max(low for low, _ in spans.values()), min(high for _, high in spans.values())
    low, high = shared if shared[0] < shared[1] else (low, high)
    digits = 2 - math.floor(math.log10(high - low or 1))
    return [round(low + (high - low) * share, digits) for share in (0.1, 0.3, 0.5, 0.7, 0.9)]


def _table(
    findings: Findings,
    title: str,
    read: Reading,
    compared: Sequence[str],
    towards_real: Axis | None = None,
    guards: Sequence[str] = (),
) -> Table:
    real, rows = _figures(findings.real), []
    for dial, (system, trials) in ((dial, own) for dial in DIALS for own in findings.systems.items()):
        baseline, by_seed = trials[0].baseline, {}
        baseline = None if (system, dial) == (baseline, TEMPERATURE) else baseline
        for trial in trials:
            if any(compared[0] in point.scores for point in trial.curves.get(dial, [])):
                own = read(trial.curves[dial])
                theirs = _baseline(findings.systems.get(baseline or "", []), trial.seed, read)
                by_seed[trial.seed] = own | dict(_against(own, theirs, real, towards_real))
        # A further dial earns its row only with an answer; temperature's missing one is news.
        if by_seed and (dial == TEMPERATURE or (DIALS[dial].smooth and any(by_seed.values()))):
            rows.append(Row(system, dial, baseline, by_seed))
    figures = [figure for name in compared for figure in (name, name + CHANGE)]
    figures += [GAP_CLOSED] * (towards_real is not None) + [*guards, POSITION]
    return Table(title, figures, rows, real if towards_real else {})


def _baseline(trials: Sequence[Trial], seed: int, read: Reading) -> Figures:
    """Of the same seed, or else the mean of the seeds that it has."""
    paired = [trial for trial in trials if trial.seed == seed] or trials
    readings = [own for trial in paired if (own := read(trial.curves.get(TEMPERATURE, [])))]
    names = set.intersection(*map(set, readings)) if readings else set()
    return {name: fmean(own[name] for own in readings) for name in names}


def _against(own: Figures, theirs: Figures, real: Figures, axis: Axis | None) -> Iterator[tuple[str, float]]:
    for name in own.keys() & theirs.keys():
        yield name + CHANGE, own[name] - theirs[name]
        # A baseline that is level with real text, or past it, leaves no gap to close.
        if axis and name == axis.name and axis.sign * (gap := real.get(name, math.nan) - theirs[name]) > 0:
            yield GAP_CLOSED, (own[name] - theirs[name]) / gap
