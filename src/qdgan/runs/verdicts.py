"""Verdict first: a classifier predicts a prompt's label, and the generator writes on from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics import f1_score

from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.classifier import Classifier
from qdgan.runs.folder import VERDICTS, RunFolder

STRENGTH = 0.5
CORRECTIONS = np.linspace(0, 1, 11)


class Verdict(NamedTuple):
    label: str
    probabilities: dict[str, float]


class Calibration(BaseModel):
    labels: list[str]
    prior: list[float]  # their shares of the training prompts
    sharpness: float  # probabilities are softmax(sharpness x scores + shifts)
    shifts: list[float]
    # The verdict is the label with the highest probability / prior ^ correction. Without one, nearly every
    # verdict would be the commonest.
    correction: float = 0

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(softmax(self.sharpness * scores.astype(float) + self.shifts, axis=1))

    def choices(self, probabilities: Floats) -> Ints:
        return np.asarray((probabilities / np.power(self.prior, self.correction)).argmax(1))


@dataclass(frozen=True)
class Predictor:
    classifier: Classifier
    calibration: Calibration

    @classmethod
    def fit(
        cls, train: Sequence[str], verdicts: Sequence[str], valid: Sequence[str], theirs: Sequence[str]
    ) -> Self:
        """The validation prompts calibrate the probabilities, and choose the correction by macro F1."""
        counts = Counter(verdicts)
        labels = sorted(counts)
        classifier = Classifier.fit(train, np.searchsorted(labels, verdicts), STRENGTH)
        prior = np.array([counts[label] for label in labels]) / len(verdicts)
        known = np.isin(theirs, labels)
        scores, truth = classifier.scores(valid)[known], np.searchsorted(labels, np.array(theirs)[known])
        uncalibrated = np.append(1, np.log(prior))

        def loss(numbers: Floats) -> float:
            log_probs = log_softmax(numbers[0] * scores + numbers[1:], axis=1)[np.arange(len(truth)), truth]
            return float(
                np.square(numbers - uncalibrated).sum() / 2 - log_probs.sum()
            )  # few prompts move it little

        sharpness, *shifts = minimize(loss, uncalibrated).x.tolist()
        plain = Calibration(labels=labels, prior=prior.tolist(), sharpness=sharpness, shifts=shifts)
        corrected = [plain.model_copy(update={"correction": float(power)}) for power in CORRECTIONS]
        probabilities = plain.probabilities(scores)
        if not known.any():
            return cls(classifier, plain)
        return cls(
            classifier,
            max(corrected, key=lambda c: f1_score(truth, c.choices(probabilities), average="macro")),
        )

    def predict(self, prompts: Sequence[str]) -> list[Verdict]:
        labels, probabilities = (
            self.calibration.labels,
            self.calibration.probabilities(self.classifier.scores(prompts)),
        )
        return [
            Verdict(labels[choice], dict(zip(labels, row, strict=True)))
            for choice, row in zip(
                self.calibration.choices(probabilities), probabilities.tolist(), strict=True
            )
        ]

    def write(self, folder: RunFolder) -> None:
        tensors = {name: torch.from_numpy(array) for name, array in asdict(self.classifier).items()}
        folder.write_tensors(VERDICTS, tensors, self.calibration.model_dump_json())

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        tensors, notes = folder.read_tensors(VERDICTS)
        return cls(
            Classifier(**{k: t.numpy() for k, t in tensors.items()}), Calibration.model_validate_json(notes)
        )
