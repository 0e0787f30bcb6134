"""`sweep`: from run folders to a report."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from qdgan.evaluation.curves import Sweep
from qdgan.evaluation.dials import TEMPERATURE, grids
from qdgan.evaluation.measuring import measure
from qdgan.outputs import refuse_existing
from qdgan.progress import say
from qdgan.report import write_report
from qdgan.runs import Runs, load_all


def sweep(
    runs: Runs,
    out: str | PathLike[str],
    *,
    temperatures: Sequence[float] | None = None,
    curves: Sequence[str] | None = None,
    top_k: Sequence[int] | None = None,
    top_p: Sequence[float] | None = None,
    beams: Sequence[int] | None = None,
    accept: Sequence[float] | None = None,
    metrics: Sequence[str] | None = None,
    n: int | None = None,
    seed: int = 0,
    models: Mapping[str, str] | None = None,
) -> Sweep:
    """Score `n` samples of each run at each temperature; write `report.html` and `points.csv` into `out`.

    `curves` adds a curve at temperature 1 for each of "top-k", "top-p", "beams" and "accept", or for "all".
    Giving a dial's own values adds its curve too.
    """
    loaded, out = load_all(runs), Path(out)
    refuse_existing(out, [])
    positions = {TEMPERATURE: temperatures, "top-k": top_k, "top-p": top_p, "beams": beams, "accept": accept}
    vocabulary = max((run.generator.shape.vocabulary for run in loaded), default=1)
    measured = measure(loaded, grids(curves or [], positions, vocabulary), metrics, n, seed, models)
    write_report(measured, out)
    for note in measured.notes:
        say(note)
    say(f"Wrote {out / 'report.html'} and {out / 'points.csv'}.")
    return measured
