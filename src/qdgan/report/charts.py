"""The report's charts, as SVG.

Matplotlib draws only lines and numbers. Titles, legends and run names are the page's own text, which wraps
on a phone, shows any script, and is never taken for a formula.
"""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.evaluation.frontier import Axis, Setting, flaws, frontier, settings, value
from qdgan.report.measures import TRAINING, Measure, measure
from qdgan.runs.folder import kept_entry

# The first six stay apart for colour-blind readers.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#6f4cb8", "#8c564b", "#8a9a1b", "#667085"),
)
# The page's swatches have the same shapes.
MARKERS = {TEMPERATURE: "o", "top-k": "s", "top-p": "^", "beams": "D", "accept": "v"}
INK, FRONTIER = "#1b2230", "#ffe9a8"
LARGE, SMALL = (480, 380), (330, 210)  # in points, which the page shows at about a pixel each
LEFT, BOTTOM, MARGIN = 50, 26, 14
CLOSE_UP_STEPS = 2
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "font.size": 12,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5cad3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.xmargin": 0.06,
    "axes.ymargin": 0.08,
    "grid.color": "#eceef2",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 7,
    "ytick.major.pad": 5,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
}


@dataclass(frozen=True)
class Spot:
    """Where a setting is drawn, so that the page can make it answer to the pointer."""

    x: float
    y: float
    setting: Setting


@dataclass
class Chart:
    width: int
    height: int
    drawing: str = ""  # the content of an <svg> element
    spots: list[Spot] = field(default_factory=list)


def colour(sweep: Sweep, curve: Curve) -> str:
    """One for each curve while they last. Otherwise one for each run, and markers tell its curves apart."""
    peers = sweep.curves if len(sweep.curves) <= len(COLOURS) else sweep.along(curve.dial)
    return COLOURS[peers.index(curve) % len(COLOURS)]


def trade_off_charts(sweep: Sweep, quality: Axis, diversity: Axis, chosen: Setting | None) -> list[Chart]:
    """Quality against diversity, turned so that up and right are better. The last chart has the intervals."""
    close_up = _close_up(sweep, quality, diversity, chosen) if chosen else None
    with _drawing("trade-off", LARGE) as (chart, axes):
        draw_trade_off(axes, sweep, quality, diversity, chosen, intervals=close_up is None)
        turn(axes, quality, diversity)
        shown = settings(sweep, quality, diversity)
        _label_ends(axes, shown, quality, diversity)
        chart.spots = _spots(axes, shown, quality, diversity)
    return [chart, close_up] if close_up else [chart]


def frontier_chart(frontiers: Sweep, quality: Axis, diversity: Axis) -> Chart:
    with _drawing("frontiers", LARGE) as (chart, axes):
        draw_trade_off(axes, frontiers, quality, diversity, None, intervals=False, band=False)
        turn(axes, quality, diversity)
    return chart


def _close_up(sweep: Sweep, quality: Axis, diversity: Axis, chosen: Setting) -> Chart | None:
    """The part around the chosen setting. None where it would show nothing more."""
    points = [point for point in chosen.curve.points if quality.measures(point) and diversity.measures(point)]
    if chosen.point not in points or len(points) <= 2 * CLOSE_UP_STEPS + 1:
        return None
    middle = points.index(chosen.point)
    near = points[max(0, middle - CLOSE_UP_STEPS) : middle + CLOSE_UP_STEPS + 1]
    with _drawing("close-up", LARGE) as (chart, axes):
        draw_trade_off(axes, sweep, quality, diversity, chosen, intervals=True)
        for axis, set_limits in ((diversity, axes.set_xlim), (quality, axes.set_ylim)):
            low = min(axis.value(point) - axis.margin(point) for point in near)
            high = max(axis.value(point) + axis.margin(point) for point in near)
            room = 0.1 * (high - low) or 0.01
            set_limits(low - room, high + room)
        turn(axes, quality, diversity)
        chart.spots = _spots(axes, settings(sweep, quality, diversity), quality, diversity)
    return chart


def dial_chart(sweep: Sweep, dial: str, metric: str, chosen: Setting | None) -> Chart:
    """One metric against one dial, which runs from safe to varied."""
    with _drawing(f"{metric} by {dial}", SMALL) as (chart, axes):
        draw_dial(axes, sweep, dial, metric)
        if chosen and chosen.curve.dial == dial:
            _ring(axes, chosen.point.position, value(chosen.point, metric), size=11)
    return chart


def draw_dial(axes: Axes, sweep: Sweep, dial: str, metric: str) -> None:
    for curve in sweep.along(dial):
        points = [point for point in curve.points if metric in point.scores]
        positions: list[Any] = [point.position for point in points]
        axes.plot(positions, [value(point, metric) for point in points], markersize=3, **_style(sweep, curve))
    if dial == "top-k":
        positions = [point.position for point in curve.points]
        axes.set_xscale("log")
        axes.set_xticks(positions[:: -(-len(positions) // 5)])
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    elif dial == "beams":
        _whole_ticks(axes)
    axes.xaxis.set_inverted(DIALS[dial].higher_is_safer)
    if math.isfinite(real := value(sweep.real, metric)):
        axes.axhline(real, color=INK, lw=1.1, ls=(0, (4, 3)))
    _show_shares(axes, measure(metric))


def training_chart(sweep: Sweep, key: str) -> Chart:
    """One figure of the training log by epoch, with a ring at the epoch whose weights were kept."""
    with _drawing(f"{key} by epoch", SMALL) as (chart, axes):
        for curve in sweep.along(TEMPERATURE):
            style = _style(sweep, curve)
            log = [entry for entry in curve.log if entry.get(key) is not None]
            epochs, values = [entry["epoch"] for entry in log], [entry[key] for entry in log]
            axes.plot(epochs, values, markersize=2, **style)
            if (kept := kept_entry(curve.log)) in log:
                _ring(axes, kept["epoch"], kept[key], size=9, color=style["color"], gid=style["gid"])
        _whole_ticks(axes)
        _show_shares(axes, TRAINING[key])
    return chart


@contextmanager
def _drawing(name: str, size: tuple[int, int]) -> Iterator[tuple[Chart, Axes]]:
    width, height = size
    chart = Chart(width, height)
    # The salt makes ids differ between the charts of a page, and stay the same from one page to the next.
    with matplotlib.style.context(["default", STYLE | {"svg.hashsalt": name}]):
        figure = Figure((width / 72, height / 72), dpi=72, frameon=False)
        # Fixed margins, because a layout engine would draw everything twice.
        axes = figure.add_axes(
            (LEFT / width, BOTTOM / height, 1 - (LEFT + MARGIN) / width, 1 - (BOTTOM + MARGIN) / height)
        )
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        yield chart, axes
        svg = io.StringIO()
        FigureCanvasSVG(figure).print_svg(svg)
    drawing = svg.getvalue().partition("</metadata>")[2].rpartition("</svg>")[0]
    # Matplotlib's own group ids would repeat in each chart, and so would ours.
    chart.drawing = re.sub(r' id="[a-z0-9.]+_\d+"', "", drawing).replace(' id="run-', ' data-run="')


def _style(sweep: Sweep, curve: Curve) -> dict[str, Any]:
    return {
        "color": colour(sweep, curve),
        "marker": MARKERS[curve.dial],
        "gid": f"run-{sweep.curves.index(curve)}",
    }


def _whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _show_shares(axes: Axes, words: Measure) -> None:
    if words.style.endswith("%"):
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        # Shares that barely move must look so, and no tick may pass 100%.
        axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.009)


def draw_trade_off(
    axes: Axes,
    sweep: Sweep,
    quality: Axis,
    diversity: Axis,
    chosen: Setting | None,
    intervals: bool,
    band: bool = True,
) -> None:
    def places(points: Sequence[Point]) -> tuple[list[float], list[float]]:
        return [diversity.value(point) for point in points], [quality.value(point) for point in points]

    front = [setting.point for setting in frontier(sweep, quality, diversity) if band]
    axes.plot(*places(front), "o-", color=FRONTIER, lw=11, markersize=10, solid_capstyle="round")
    for curve in sweep.curves:
        style = _style(sweep, curve)
        # A straight line between two far points of a convex curve would invent a gain.
        line = "-" if curve.dial == TEMPERATURE else (0, (3, 1.5)) if DIALS[curve.dial].smooth else ""
        measured = [point for point in curve.points if quality.measures(point) and diversity.measures(point)]
        axes.plot(*places(measured), linestyle=line, **style)
        if intervals:
            axes.plot(
                *_crosses(curve, quality, diversity),
                lw=0.8,
                alpha=0.55,
                color=style["color"],
                gid=style["gid"],
            )
        flawed = [point for point in curve.points if flaws(point, sweep.real)]
        axes.plot(*places(flawed), markerfacecolor="white", markersize=5.5, linestyle="", **style)
    if quality.measures(sweep.real) and diversity.measures(sweep.real):
        axes.axvline(diversity.value(sweep.real), color=INK, lw=1.1, ls=(0, (4, 3)))
        axes.plot(*places([sweep.real]), "*", color=INK, markersize=17, markeredgecolor="white", zorder=4)
    if chosen:
        _ring(axes, diversity.value(chosen.point), quality.value(chosen.point), size=16)


def turn(axes: Axes, quality: Axis, diversity: Axis) -> None:
    axes.xaxis.set_inverted(diversity.sign < 0)
    axes.yaxis.set_inverted(quality.sign < 0)


def _ring(axes: Axes, x: Any, y: float, size: float, color: str = INK, gid: str | None = None) -> None:
    axes.plot(
        x, y, "o", color=color, fillstyle="none", markersize=size, markeredgewidth=1.6, zorder=5, gid=gid
    )


def _label_ends(axes: Axes, shown: Sequence[Setting], quality: Axis, diversity: Axis) -> None:
    """Name the dial's position at the top and at the bottom, where no line is in the way."""
    ends = [pick(shown, key=lambda setting: quality.merit(setting.point)) for pick in (max, min)]
    labels = [f"{end.curve.dial} {end.point.position:g}" for end in ends]
    if labels[0] != labels[1]:
        for end, label, offset, side in zip(
            ends, labels, ((12, 3), (-12, -12)), ("left", "right"), strict=True
        ):
            axes.annotate(
                label,
                (diversity.value(end.point), quality.value(end.point)),
                xytext=offset,
                textcoords="offset points",
                horizontalalignment=side,
            )


def _crosses(curve: Curve, quality: Axis, diversity: Axis) -> tuple[list[float], list[float]]:
    """Both intervals of each point as one broken line, which draws far quicker than error bars."""
    xs: list[float] = []
    ys: list[float] = []
    for point in curve.points:
        if quality.measures(point) and diversity.measures(point):
            x, y = diversity.value(point), quality.value(point)
            across, up = diversity.margin(point), quality.margin(point)
            xs += [x - across, x + across, math.nan, x, x, math.nan]
            ys += [y, y, math.nan, y - up, y + up, math.nan]
    return xs, ys


def _spots(axes: Axes, shown: Sequence[Setting], quality: Axis, diversity: Axis) -> list[Spot]:
    axes.autoscale_view()
    places = axes.transData.transform([(diversity.value(s.point), quality.value(s.point)) for s in shown])
    return [
        Spot(x, LARGE[1] - y, setting)  # SVG counts from the top
        for (x, y), setting in zip(places, shown, strict=True)
        if axes.bbox.contains(x, y)
    ]
