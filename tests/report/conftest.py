import pytest

from qdgan.evaluation.curves import Curve, Point, Sweep
from qdgan.metrics import Score

REAL = {"bleu-5": 0.30, "self-bleu-5": 0.27, "novelty": 1.0, "length": 10.0}


@pytest.fixture
def sweep_of():
    """Builds a sweep from {run: {temperature: {metric: value}}}, with intervals of the given half-width.

    A key (run, dial) makes a curve along that dial.
    """

    def build(runs, real=REAL, margin=0.005, samples=("a dog runs",), log=None):
        def point(position, values, dial="temperature"):
            scores = {
                metric: Score(
                    value, *(value - margin, value + margin) if margin else (None, None), f"{metric}|v1"
                )
                for metric, value in values.items()
            }
            temperature = position if dial == "temperature" else 1.0
            return Point(temperature, scores, [f"{text} at {position}" for text in samples], 1000, position)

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
                [point(*item, dial) for item in points.items()],
                epochs if log is None else log,
                dial,
            )
            for key, points in runs.items()
            for run, dial in [key if isinstance(key, tuple) else (key, "temperature")]
        ]
        return Sweep("captions", curves, point(None, real), ["Scored against 5,000 held-out texts."])

    return build
