"""A sweep as a page to read and a table to compute with."""

from pathlib import Path

from qdgan.evaluation.curves import Sweep
from qdgan.report.page import render_page
from qdgan.report.points import write_points


def write_report(sweep: Sweep, out: Path) -> None:
    """Write `points.csv` and `report.html`, a single file that works offline, into the folder `out`."""
    out.mkdir(parents=True, exist_ok=True)
    write_points(sweep, out / "points.csv")
    (out / "report.html").write_text(render_page(sweep), encoding="utf-8", errors="replace")
