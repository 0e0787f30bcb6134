"""What a study's ratings show."""

from dataclasses import astuple, dataclass, fields
from itertools import combinations
from os import PathLike
from statistics import fmean

from qdgan.data.spreadsheets import write_table
from qdgan.errors import InputError
from qdgan.study.statistics import krippendorff_alpha, margin
from qdgan.study.store import BEST, Study

RATINGS, RESULTS = "ratings.csv", "results.csv"

Cells = dict[tuple[str, int], int]  # by rater and page


@dataclass(frozen=True)
class Mean:
    """A system's mean rating, or how far it lies above another's, with its 95% interval."""

    system: str
    minus: str | None
    value: float
    low: float | None
    high: float | None
    ratings: int
    raters: int
    pages: int


@dataclass(frozen=True)
class Results:
    means: list[Mean]  # the highest first
    differences: list[Mean]
    alpha: float | None  # Krippendorff's
    ratings: int
    raters: int


def study_results(study: str | PathLike[str]) -> Results:
    """Also writes them into the study's folder as `results.csv`, and each rating as `ratings.csv`."""
    opened = Study(study)
    design, ratings = opened.design, opened.ratings()
    if not ratings:
        raise InputError(f"{study} has no ratings yet. Collect some with `qdgan rate --study {study}`.")
    cells: dict[str, Cells] = {}
    for rater, page, system, rating, _ in ratings:
        cells.setdefault(system, {})[rater, page] = rating
    means = sorted((_mean(name, None, own) for name, own in cells.items()), key=lambda mean: -mean.value)
    differences = [
        _mean(a, b, {key: cells[a][key] - cells[b][key] for key in both})
        for a, b in combinations((mean.system for mean in means), 2)
        if (both := [key for key in cells[a] if key in cells[b]])
    ]
    header = [field.name for field in fields(Mean)]
    write_table(opened.folder / RESULTS, header, map(astuple, means + differences))
    write_table(
        opened.folder / RATINGS,
        ["rater", "page", "system", "rating", "time", "prompt", "text"],
        ((*row, design.prompts[row.page], design.texts[row.system][row.page]) for row in ratings),
    )
    alpha = krippendorff_alpha([row.rating for row in ratings], [f"{r.page} {r.system}" for r in ratings])
    return Results(means, differences, alpha, len(ratings), len({row.rater for row in ratings}))


def _mean(system: str, minus: str | None, cells: Cells) -> Mean:
    values, (raters, pages) = list(cells.values()), zip(*cells, strict=True)
    value, reach, lowest = fmean(values), margin(values, raters, pages), 0 if minus is None else -BEST
    low, high = (None, None) if reach is None else (max(value - reach, lowest), min(value + reach, BEST))
    return Mean(system, minus, value, low, high, len(values), len(set(raters)), len(set(pages)))
