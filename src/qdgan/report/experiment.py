"""An experiment's page, its CSV files and its charts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from qdgan.evaluation import comparison
from qdgan.evaluation.dials import DIALS, TEMPERATURE
from qdgan.evaluation.frontier import trade_off
from qdgan.evaluation.seeds import Findings, Trial, mean_point, mean_replies
from qdgan.metrics import Score
from qdgan.report import charts
from qdgan.report.figures import write_figures
from qdgan.report.page import render_page
from qdgan.report.points import write_rows
from qdgan.report.tables import Entry, Sheet, sheets
from qdgan.runs.folder import kept_entry

Rows = Iterator[dict[str, Any]]

SPLITS = {
    "test": "Samples are scored against the test texts, and so are validation texts, as real text.",
    "valid": "Samples are scored against the validation texts, and so are training texts, as real text. "
    "No test text plays a part.",
}


def write_experiment(findings: Findings, out: Path) -> list[Sheet]:
    """Gives the main tables."""
    sweep, tables = findings.means(), comparison.tables(findings)
    axes = trade_off(sweep)
    frontiers = comparison.family_frontiers(findings, sweep, *axes) if axes else None
    main = sheets(findings, sweep, tables)
    write_rows(out / "points.csv", _points(findings), ["run", "system", "seed", "method", "pi", TEMPERATURE])
    write_rows(out / "summary.csv", _summary(findings), ["system"])
    write_rows(out / "comparison.csv", _comparisons(tables), ["at"])
    write_rows(out / "cells.csv", map(_cell, findings.trials), ["system"])
    write_figures(sweep, frontiers, out / "charts")
    experiment = {
        "introduction": SPLITS[findings.split],
        "findings": findings,
        "sheets": main,
        "compares": bool(tables),
        "cells": _cells(findings),
        "frontiers": frontiers,
        "frontier": charts.frontier_chart(frontiers, *axes) if frontiers and axes else None,
    }
    (out / "report.html").write_text(render_page(sweep, experiment), encoding="utf-8", errors="replace")
    return main


def _names(trial: Trial) -> dict[str, Any]:
    return {"system": trial.system, "method": trial.method, "pi": trial.pi}


def _interval(score: Score, seeds: int) -> dict[str, Any]:
    return {"mean": score.value, "low": score.low, "high": score.high, "seeds": seeds}


def _points(findings: Findings) -> Rows:
    for trial in findings.trials:
        places = [
            ({"curve": dial, TEMPERATURE: point.temperature, dial: point.position}, point)
            for dial, points in trial.curves.items()
            for point in points
        ]
        places += [({"curve": "replies", "decoding": how}, point) for how, point in trial.replies.items()]
        for place, point in places:
            scores = {metric: score.value for metric, score in point.scores.items()}
            yield {"run": trial.run, "seed": trial.seed} | _names(trial) | place | scores


def _summary(findings: Findings) -> Rows:
    for system, trials in findings.systems.items():
        groups: list[tuple[str, object, Any]] = [
            (dial, position, points)
            for dial in DIALS
            for position, points in findings.points(system, dial).items()
        ]
        groups += [("replies", how, points) for how, points in findings.replies(system).items()]
        for curve, position, points in groups:
            mean = mean_replies(points) if curve == "replies" else mean_point(points)
            for metric, score in mean.scores.items():
                place = {"curve": curve, "position": position, "metric": metric}
                yield _names(trials[0]) | place | _interval(score, sum(metric in p.scores for p in points))
    for curve, real in (("", findings.real), *(("replies", p) for p in findings.real_replies.values())):
        for metric, score in real.scores.items():
            yield {"system": "real text", "curve": curve, "metric": metric} | _interval(score, 0)


def _comparisons(tables: Sequence[comparison.Table]) -> Rows:
    for table in tables:
        for row in table.rows:
            names = {"at": table.title, "system": row.system, "curve": row.dial, "against": row.baseline}
            for figure in table.figures:
                if mean := row.mean(figure):
                    seeds = {f"seed {seed}": value for seed, value in row.values(figure).items()}
                    yield names | {"figure": figure} | _interval(mean, len(seeds)) | seeds


def _cell(trial: Trial) -> dict[str, Any]:
    return _names(trial) | {
        "seed": trial.seed,
        "run": trial.run,
        "state": trial.state,
        "train seconds": trial.seconds,
        "hardware": trial.hardware,
        "epochs": len(trial.log) or None,
        "epoch kept": kept_entry(trial.log).get("epoch"),
        "collapsed": trial.log[-1].get("collapsed") if trial.log else None,
        "failure": trial.failure,
    }


def _cells(findings: Findings) -> Sheet:
    rows = []
    for trial in findings.trials:
        cell = _cell(trial)
        kept = f"{cell['epoch kept']} of {cell['epochs']}" if trial.log else "–"
        took = "–" if trial.seconds is None else tqdm.format_interval(trial.seconds)
        rows.append(
            [
                *map(Entry, (trial.system, str(trial.seed), trial.state)),
                Entry(kept, "collapsed" if cell["collapsed"] else ""),
                Entry(took, trial.hardware),
                Entry(trial.run),
            ]
        )
    return Sheet("Cells", ["system", "seed", "state", "epoch kept", "training", "run"], rows)
