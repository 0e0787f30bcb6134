"""points.csv: a row for each run and temperature."""

import csv
from pathlib import Path

from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.frontier import metric_names, settings

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_points(sweep: Sweep, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, ["run", "method", "pi", "temperature", *metric_names(sweep)])
        writer.writeheader()
        for setting in settings(sweep):
            curve, point = setting.curve, setting.point
            # A spreadsheet would run such a name as a formula. The apostrophe marks it as text.
            run = f"'{curve.run}" if curve.run.startswith(FORMULA_STARTS) else curve.run
            row = {"run": run, "method": curve.method, "pi": curve.pi, "temperature": point.temperature}
            writer.writerow(row | {metric: score.value for metric, score in point.scores.items()})
