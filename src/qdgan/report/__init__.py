"""A sweep as a page to read and a table to compute with."""

from pathlib import Path

from qdgan.evaluation.curves import Sweep
from qdgan.outputs import replacing
from qdgan.report.page import render_page
from qdgan.report.points import write_points


def write_report(sweep: Sweep, out: Path) -> None:
    """Write `points.csv` and `report.html`, a single file that works offline, into the folder `out`."""
    with replacing(out) as folder:
        folder.mkdir()
        write_points(sweep, folder / "points.csv")
        (folder / "report.html").write_text(render_page(sweep), encoding="utf-8", errors="replace")
