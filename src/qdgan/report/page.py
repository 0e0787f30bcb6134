"""report.html: what goes on the page. `templates/` says how it looks."""

from collections import defaultdict

from jinja2 import Environment, PackageLoader, StrictUndefined

from qdgan.evaluation import frontier
from qdgan.evaluation.curves import Sweep
from qdgan.report import charts
from qdgan.report.measures import measure

TRAINING_FIGURES = ("valid-nll", "train-nll")


def render_page(sweep: Sweep) -> str:
    advice = frontier.recommendation(sweep)
    chosen = advice.setting
    settings = frontier.settings(sweep)
    metrics = frontier.metric_names(sweep)
    axes = frontier.trade_off(sweep)
    temperatures = sorted({setting.point.temperature or 0 for setting in settings})
    environment = Environment(
        loader=PackageLoader("qdgan.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        sweep=sweep,
        advice=advice,
        chosen=chosen,
        metrics=metrics,
        axes=axes,
        temperatures=temperatures,
        first_temperature=chosen.point.temperature if chosen else min(temperatures, key=lambda t: abs(t - 1)),
        front=frontier.frontier(sweep, *axes) if axes else [],
        any_flawed=any(frontier.flaws(setting.point, sweep.real) for setting in settings),
        trade_off=charts.trade_off_charts(sweep, *axes, chosen) if axes else [],
        by_temperature={
            metric: charts.temperature_chart(sweep, metric, chosen)
            for metric in metrics
            if len(temperatures) > 1
        },
        by_epoch={
            key: charts.training_chart(sweep, key)
            for key in TRAINING_FIGURES
            if any(entry.get(key) is not None for curve in sweep.curves for entry in curve.log)
        },
        signatures=_signatures(sweep),
        colour=charts.colour,
        kept_entry=charts.kept_entry,
        flaws=frontier.flaws,
        measure=measure,
    )


def _signatures(sweep: Sweep) -> dict[str, dict[str, list[str]]]:
    """For each metric, each of its signatures and whose scores carry it."""
    owners = [(setting.curve.run, setting.point) for setting in frontier.settings(sweep)]
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for owner, point in [*owners, ("real text", sweep.real)]:
        for metric, score in point.scores.items():
            if owner not in found[metric][score.signature]:
                found[metric][score.signature].append(owner)
    return found
