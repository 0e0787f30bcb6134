"""The runs that the playground shows, and what it measures of them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from qdgan.data.fingerprints import among, fingerprints
from qdgan.decoding.options import Decoding
from qdgan.errors import InputError
from qdgan.evaluation.curves import Point
from qdgan.evaluation.measuring import default_metrics, run_names, tokenizer_for
from qdgan.evaluation.yardstick import Yardstick
from qdgan.metrics import References, score
from qdgan.report.charts import COLOURS
from qdgan.report.measures import measure
from qdgan.runs import Run

TEMPERATURES = [step / 20 for step in range(6, 31)]  # the slider's stops
MEASURED, MEASURED_PRETRAINED = 500, 32  # samples behind each point of a chart
MOST_TEXTS, MOST_PRETRAINED_TEXTS, MOST_TOKENS = 10_000, 64, 2_000_000  # in one request


@dataclass
class Exhibit:
    name: str
    run: Run
    group: int  # runs share a chart where they share their test texts
    yardstick: Yardstick
    samples: int
    points: dict[float, dict[str, float]] = field(default_factory=dict)

    @property
    def is_slow(self) -> bool:
        return self.run.generator.shape.source is not None

    @property
    def most_texts(self) -> int:
        most = MOST_PRETRAINED_TEXTS if self.is_slow else MOST_TEXTS
        return min(most, MOST_TOKENS // self.run.generator.shape.longest)

    def describe(self, number: int) -> dict[str, Any]:
        run, settings = self.run, self.run.settings
        return {
            "name": self.name,
            "colour": COLOURS[number % len(COLOURS)],
            "method": settings["method"],
            "pi": settings.get("pi"),
            "replies": run.replies,
            "verdicts": run.predictor.calibration.labels if run.predictor else [],
            "notice": run.prompting.settings.notice,
            "examples": run.held_out.prompts.get("test", [])[:20],
            "slow": self.is_slow,
            "most": self.most_texts,
            "group": self.group,
            "measured": self.samples,
            "metrics": [{"name": name, **asdict(measure(name))} for name in self.yardstick.metrics],
            "real": _values(self.yardstick.real(self.samples)),
        }

    def check(self, count: int | None, verdict: str | None) -> None:
        if count is not None and count > self.most_texts:
            raise InputError(f"n: This run writes at most {self.most_texts:,} texts in one request.")
        if verdict is not None and self.run.predictor is None:
            raise InputError("verdict: This run predicts no verdicts. Leave it out.")

    def annotated(self, texts: list[str], prompt: str | None) -> dict[str, Any]:
        predicted = self.run.verdicts([prompt or ""])[0] if self.run.predictor else None
        scores = score(texts, None, ["unique", "distinct-2"], tokenizer=self.yardstick.tokenizer)
        return {
            "texts": texts,
            "copies": among(fingerprints(texts), self.run.fingerprints).tolist(),
            "figures": {name: own.value for name, own in scores.items()},
            "verdict": predicted and predicted._asdict(),
        }

    def point(self, temperature: float) -> dict[str, float]:
        """Every point has the same random numbers, so that the curve is smooth."""
        if temperature not in TEMPERATURES:
            raise InputError(f"temperature: Choose from {TEMPERATURES[0]} to {TEMPERATURES[-1]}, by 0.05.")
        if temperature not in self.points:
            point, _ = self.yardstick.generated(self.samples, Decoding(temperature=temperature), 0, seed=0)
            self.points[temperature] = _values(point)
        return self.points[temperature]


def exhibits(runs: Sequence[Run]) -> dict[str, Exhibit]:
    keys = [(frozenset(run.held_out.test), run.oracle is not None) for run in runs]
    made: dict[str, Exhibit] = {}
    for name, run, key in zip(run_names(runs), runs, keys, strict=True):
        group = [other for other, theirs in zip(runs, keys, strict=True) if theirs == key]
        slow = any(other.generator.shape.source for other in group)
        # As many as real texts, since Self-BLEU rises with their number.
        samples = max(2, min(MEASURED_PRETRAINED if slow else MEASURED, len(group[0].held_out.valid)))
        tokenizer = tokenizer_for(run)
        quality, diversity, *_ = default_metrics(run, tokenizer, beams=False)
        metrics = [quality, diversity, "unique", "novelty", "length"]
        references = References(run.held_out.test)
        yardstick = Yardstick(run, references, TEMPERATURES, metrics, tokenizer, None, samples)
        made[name] = Exhibit(name, run, keys.index(key), yardstick, samples)
    return made


def _values(point: Point) -> dict[str, float]:
    return {name: own.value for name, own in point.scores.items()}
