"""Charts as PNG files, with their own labels and legends, for a paper or a page of docs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qdgan.evaluation.comparison import BEST_OF, cool_branch
from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.dials import TEMPERATURE
from qdgan.evaluation.frontier import Axis, flaws, metric_names, settings, trade_off
from qdgan.report import charts

NAMES = ("trade-off", "close-up", "frontier", *(axis.name for axis in BEST_OF))
NEAR = 0.3  # the share of the points that a close-up shows


def write_figures(sweep: Sweep, frontiers: Sweep | None, folder: Path) -> None:
    for name in NAMES:  # or a chart of an earlier grid would pass for this one's
        (folder / f"{name}.png").unlink(missing_ok=True)
    if axes := trade_off(sweep):
        for name, shown in (("trade-off", sweep), ("close-up", sweep), ("frontier", frontiers)):
            if shown is not None:
                with _figure(folder / f"{name}.png", sweep.title) as plot:
                    _trade_off(plot, shown, *axes, close=name == "close-up")
    for axis in BEST_OF:
        if axis.name in metric_names(sweep):
            with _figure(folder / f"{axis.name}.png", sweep.title) as plot:
                charts.draw_dial(plot, sweep, TEMPERATURE, axis.name)
                plot.set(xlabel=TEMPERATURE, ylabel=_label(axis))
                real = Line2D([], [], color=charts.INK, ls="--", lw=1.1, label="real text")
                _legend(plot, sweep, [TEMPERATURE], [real] * axis.measures(sweep.real))


def _trade_off(plot: Axes, sweep: Sweep, quality: Axis, diversity: Axis, close: bool) -> None:
    charts.draw_trade_off(plot, sweep, quality, diversity, None, intervals=close, band=False)
    if close:
        _zoom(plot, sweep, quality, diversity)
    charts.turn(plot, quality, diversity)
    plot.set(xlabel=_label(diversity), ylabel=_label(quality))
    shown = settings(sweep, quality, diversity)
    further = []
    if not (close and diversity.name == "nll-test") and diversity.measures(sweep.real):
        further.append(Line2D([], [], color=charts.INK, marker="*", ms=11, ls="", label="real text"))
    if any(flaws(setting.point, sweep.real) for setting in shown):
        further.append(Line2D([], [], color="grey", marker="o", mfc="w", ls="", label="odd length or copies"))
    # A dial that has these figures only where it changes nothing draws no line.
    dials = [d for d in sweep.dials if len({s.point.position for s in shown if s.curve.dial == d}) > 1]
    _legend(plot, sweep, dials or [TEMPERATURE], further)


def _zoom(plot: Axes, sweep: Sweep, quality: Axis, diversity: Axis) -> None:
    """To where systems are compared: the first curve's cool branch, or else near real text's diversity."""
    if diversity.name == "nll-test":
        near = cool_branch(sweep.curves[0].points)
    else:
        points = [setting.point for setting in settings(sweep, quality, diversity)]
        real = [sweep.real] * diversity.measures(sweep.real)
        centre = diversity.value([*real, points[len(points) // 2]][0])
        points.sort(key=lambda point: abs(diversity.value(point) - centre))
        near = points[: max(4, round(len(points) * NEAR))] + real
    if not (near := list(filter(quality.measures, near))):
        return
    for axis, set_limits in ((diversity, plot.set_xlim), (quality, plot.set_ylim)):
        low, high = (pick(map(axis.value, near)) for pick in (min, max))
        room = 0.1 * (high - low) or 0.01
        set_limits(low - room, high + room)


def _label(axis: Axis) -> str:
    return f"{axis.name} ({'higher' if axis.sign > 0 else 'lower'} is better)"


def _legend(plot: Axes, sweep: Sweep, dials: list[str], further: list[Line2D]) -> None:
    lines = [
        Line2D(
            [],
            [],
            color=charts.colour(sweep, curve),
            marker=charts.MARKERS[curve.dial],
            label=curve.run if curve.dial == TEMPERATURE else f"{curve.run}, {curve.dial}",
        )
        for curve in sweep.curves
        if curve.points and curve.dial in dials
    ]
    plot.legend(handles=lines + further, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


@contextmanager
def _figure(path: Path, title: str) -> Iterator[Axes]:
    with matplotlib.style.context(["default", charts.STYLE | {"font.size": 10, "text.parse_math": False}]):
        figure = Figure((5.6, 4.2), dpi=100)
        plot = figure.add_subplot(title=title)
        plot.locator_params(nbins=6, steps=[1, 2, 5, 10])
        yield plot
        path.parent.mkdir(exist_ok=True)
        FigureCanvasAgg(figure).print_figure(path, bbox_inches="tight")
