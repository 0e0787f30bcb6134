"""An experiment's tables as words and figures, for its page and for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qdgan.evaluation import comparison
from qdgan.evaluation.comparison import BEST_OF, CHANGE, GAP_CLOSED, POSITION
from qdgan.evaluation.curves import Point, Sweep
from qdgan.evaluation.dials import TEMPERATURE
from qdgan.evaluation.seeds import Findings, mean_replies
from qdgan.metrics import Score
from qdgan.report.measures import measure

REAL = "real text"


class Entry(NamedTuple):
    text: str
    margin: str = ""  # of the 95% interval


@dataclass(frozen=True)
class Sheet:
    title: str
    heads: list[str]
    rows: list[list[Entry]]

    def __str__(self) -> str:
        """In Markdown, aligned."""
        rows = [self.heads, *([" ".join(filter(None, entry)) for entry in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = (" | ".join(map(str.ljust, row, widths, strict=True)) for row in rows)
        return "\n".join([self.title, "", *(f"| {line} |" for line in lines)])


def sheets(findings: Findings, sweep: Sweep, tables: Sequence[comparison.Table]) -> list[Sheet]:
    found = [*map(_comparison, tables), *(_by_temperature(sweep, axis.name) for axis in BEST_OF)]
    return [sheet for sheet in (*found, _replies(findings)) if sheet.rows]


def _entry(score: Score | None, figure: str) -> Entry:
    if score is None:
        return Entry("–")
    metric = figure.removesuffix(CHANGE)
    style = {GAP_CLOSED: ".0%", POSITION: ".2f"}.get(figure, measure(metric).style)
    text = format(score.value, "+" * (metric != figure) + style)
    if score.low is None or score.high is None:
        return Entry(text)
    return Entry(text, f"± {max(score.high - score.value, score.value - score.low):{style}}")


def _comparison(table: comparison.Table) -> Sheet:
    rows = []
    for row in table.rows:
        name = row.system if row.dial == TEMPERATURE else f"{row.system}, {row.dial}"
        reached, seeds = len(row.values(POSITION)), len(row.by_seed)
        counted = f"{reached} of {seeds}" if reached < seeds else str(seeds)
        entries = [_entry(row.mean(figure), figure) for figure in table.figures]
        rows.append([Entry(name), Entry(counted), *entries, Entry(row.baseline or "–")])
    if table.real:
        real = {name: Score(value, None, None, "") for name, value in table.real.items()}
        rows.append([Entry(REAL), Entry(""), *(_entry(real.get(f), f) for f in table.figures), Entry("")])
    heads = ["dial at" if figure == POSITION else figure for figure in table.figures]
    return Sheet(table.title, ["system", "seeds", *heads, "against"], rows)


def _by_temperature(sweep: Sweep, metric: str) -> Sheet:
    """As the π paper's Tables 1 and 2."""
    scores = {
        curve.run: own
        for curve in sweep.along(TEMPERATURE)
        if (own := {p.position or 0: p.scores[metric] for p in curve.points if metric in p.scores})
    }
    temperatures = sorted({temperature for own in scores.values() for temperature in own})
    rows = [
        [Entry(name), *(_entry(own.get(t), metric) for t in temperatures)] for name, own in scores.items()
    ]
    return Sheet(f"{metric} by temperature", ["system", *(f"{t:g}" for t in temperatures)], rows)


def _replies(findings: Findings) -> Sheet:
    """As ADRAGGAN's Tables 2 and 3."""
    lines: list[tuple[str, str, str, Point]] = [
        (system, decoding, str(len(points)), mean_replies(points))
        for system in findings.systems
        for decoding, points in findings.replies(system).items()
    ]
    lines += [(REAL, "", "", point) for point in findings.real_replies.values()]
    metrics = list(dict.fromkeys(metric for *_, point in lines for metric in point.scores))
    rows = [
        [*map(Entry, (*words, f"{point.count:,}")), *(_entry(point.scores.get(m), m) for m in metrics)]
        for *words, point in lines
    ]
    title = f"Replies to the {findings.split} prompts (with one seed, the intervals are over these)"
    return Sheet(title, ["system", "decoding", "seeds", "prompts", *metrics], rows)
