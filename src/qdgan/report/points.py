"""points.csv: a row for each run and temperature, and for each point of any further curve."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from qdgan.data.spreadsheets import write_table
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
    rows = list(rows)
    header = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    write_table(path, header, ([row.get(key) for key in header] for row in rows))
