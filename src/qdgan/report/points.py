"""points.csv: a row for each run and temperature, and for each point of any further curve."""

import csv
from pathlib import Path

from qdgan.data.spreadsheets import as_text
from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.frontier import metric_names, settings


def write_points(sweep: Sweep, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        further = ["curve", *sweep.dials[1:]] if len(sweep.dials) > 1 else []
        writer = csv.DictWriter(file, ["run", "method", "pi", "temperature", *further, *metric_names(sweep)])
        writer.writeheader()
        for setting in settings(sweep):
            curve, point = setting.curve, setting.point
            run = as_text(curve.run)
            row = {"run": run, "method": curve.method, "pi": curve.pi, "temperature": point.temperature}
            if further:
                row |= {"curve": curve.dial, curve.dial: point.position}
            writer.writerow(row | {metric: score.value for metric, score in point.scores.items()})
