"""report.html: what goes on the page. `templates/` says how it looks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from qdgan.evaluation import frontier
from qdgan.evaluation.advice import recommendation
from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.report import charts
from qdgan.report.measures import DIAL_WORDS, TRAINING, Measure, measure
from qdgan.runs.folder import kept_entry

# Only a run that trains against a second network logs one of these.
ADVERSARIAL = ("discriminator-accuracy", "discriminator-loss", "reward-mean", "mediator-nll", "collapsed")


@dataclass(frozen=True)
class Panel:
    """What the page shows while one dial is picked."""

    words: Measure
    positions: list[float]  # the safest first
    first: float  # where the slider starts
    by_metric: dict[str, charts.Chart]


def render_page(sweep: Sweep, experiment: Mapping[str, object] | None = None) -> str:
    """With what `experiment.html` needs, the curves are means over seeds."""
    advice = recommendation(sweep)
    chosen = advice.setting
    settings = frontier.settings(sweep)
    metrics = frontier.metric_names(sweep)
    axes = frontier.trade_off(sweep)
    runs = sweep.along(TEMPERATURE)
    environment = Environment(
        loader=PackageLoader("qdgan.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        sweep=sweep,
        experiment=experiment,
        advice=advice,
        chosen=chosen,
        metrics=metrics,
        axes=axes,
        panels={dial: _panel(sweep, dial, metrics, chosen) for dial in sweep.dials},
        first_dial=chosen.curve.dial if chosen else TEMPERATURE,
        runs=runs,
        adversarial=any(key in entry for run in runs for entry in run.log for key in ADVERSARIAL),
        front=frontier.frontier(sweep, *axes) if axes else [],
        any_flawed=any(frontier.flaws(setting.point, sweep.real) for setting in settings),
        trade_off=charts.trade_off_charts(sweep, *axes, chosen) if axes else [],
        by_epoch=[
            (key, words, charts.training_chart(sweep, key))
            for key, words in TRAINING.items()
            if any(entry.get(key) is not None for run in runs for entry in run.log)
        ],
        signatures=_signatures(sweep),
        colour=partial(charts.colour, sweep),
        kept_entry=lambda run: kept_entry(run.log),
        collapse=lambda run: run.log[-1].get("collapsed") if run.log else None,
        flaws=frontier.flaws,
        measure=measure,
    )


def _panel(sweep: Sweep, dial: str, metrics: list[str], chosen: frontier.Setting | None) -> Panel:
    points = [point for curve in sweep.along(dial) for point in curve.points]
    positions = sorted({point.position or 0 for point in points}, reverse=DIALS[dial].higher_is_safer)
    if chosen and chosen.curve.dial == dial:
        first = chosen.point.position or 0
    else:
        first = (
            min(positions, key=lambda t: abs(t - 1))
            if dial == TEMPERATURE
            else positions[len(positions) // 2]
        )
    by_metric = {
        metric: charts.dial_chart(sweep, dial, metric, chosen)
        for metric in metrics
        if len({point.position for point in points if metric in point.scores}) > 1
    }
    return Panel(DIAL_WORDS[dial], positions, first, by_metric)


def _signatures(sweep: Sweep) -> dict[str, dict[str, list[str]]]:
    """For each metric, each of its signatures and whose scores carry it."""
    owners = [(setting.curve.run, setting.point) for setting in frontier.settings(sweep)]
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for owner, point in [*owners, ("real text", sweep.real)]:
        for metric, score in point.scores.items():
            if owner not in found[metric][score.signature]:
                found[metric][score.signature].append(owner)
    return found
