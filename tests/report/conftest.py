import pytest

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.metrics import Score

REAL = {"bleu-5": 0.30, "self-bleu-5": 0.27, "novelty": 1.0, "length": 10.0}


@pytest.fixture
def sweep_of():
    """Builds a sweep from {run: {temperature: {metric: value}}}, with intervals of the given half-width."""

    def build(runs, real=REAL, margin=0.005, samples=("a dog runs",), log=None):
        def point(temperature, values):
            scores = {
                metric: Score(
                    value, *(value - margin, value + margin) if margin else (None, None), f"{metric}|v1"
                )
                for metric, value in values.items()
            }
            return Point(temperature, scores, [f"{text} at {temperature}" for text in samples], 1000)

        epochs = [
            {
                "epoch": epoch,
                "seconds": 2.0 * epoch,
                "train-nll": 4 / epoch,
                "valid-nll": nll,
                "kept": epoch < 3,
            }
            for epoch, nll in [(1, 4.0), (2, 3.0), (3, 3.5)]
        ]
        curves = [
            Curve(
                run,
                "mle" if run == "mle" else "pi",
                None if run == "mle" else 0.9,
                [point(*item) for item in points.items()],
                epochs if log is None else log,
            )
            for run, points in runs.items()
        ]
        return Sweep("captions", curves, point(None, real), ["Scored against 5,000 held-out texts."])

    return build
