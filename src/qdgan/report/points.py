"""points.csv: a row for each run and temperature, and for each point of any further curve."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from qdgan.data.spreadsheets import as_text
from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.frontier import settings


def write_points(sweep: Sweep, path: Path) -> None:
    further, rows = ["curve", *sweep.dials[1:]] if len(sweep.dials) > 1 else [], []
    for setting in settings(sweep):
        curve, point = setting.curve, setting.point
        row = {"run": curve.run, "method": curve.method, "pi": curve.pi, "temperature": point.temperature}
        if further:
            row |= {"curve": curve.dial, curve.dial: point.position}
        rows.append(row | {metric: score.value for metric, score in point.scores.items()})
    write_rows(path, rows, ["run", "method", "pi", "temperature", *further])


def write_rows(path: Path, rows: Iterable[Mapping[str, object]], first: Sequence[str]) -> None:
    """The columns that follow the `first` come in the order in which the rows have them."""
    cells = [{k: as_text(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys([*first, *(key for row in cells for key in row)])))
        writer.writeheader()
        writer.writerows(cells)
