"""What a discriminator may be told about a prompt: its sentiment, and its verdict."""

from functools import cached_property

import torch
import transformers
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.data.prompts import Prompts
from qdgan.metrics.pretrained import Pretrained

OPTION = "--sentiment-model FOLDER"


class Facts:
    """Each training prompt is scored once, when it is first needed. Few rounds need few of them."""

    def __init__(self, prompts: Prompts, sentiment_model: str | None, verdicts: bool) -> None:
        self.prompts, self.classifier = prompts, None
        self.labels = sorted(set(prompts.verdicts)) if verdicts else []
        self.count = len(self.labels)
        if sentiment_model is not None:
            with torch.device(
                "cpu"
            ):  # also while the objective is only being sized, so that a fault shows early
                kind = transformers.AutoModelForSequenceClassification
                self.classifier = Pretrained(sentiment_model, kind, fast=True, option=OPTION)
            self.count += self.classifier.model.config.num_labels
        self.known: dict[bytes, list[float]] = {}

    def __call__(self, prompts: Batch) -> Tensor:
        """Numbers from -1 to 1, [prompts, count]."""
        keys = prompts.unpadded().as_bytes()
        for key in set(keys) - self.known.keys():
            row = self.rows[key]
            verdict = [float(label == self.prompts.verdicts[row]) for label in self.labels]
            self.known[key] = self._sentiment(self.prompts.texts[row]) + verdict
        return 2 * torch.tensor([self.known[key] for key in keys], device=prompts.tokens.device) - 1

    @cached_property
    def rows(self) -> dict[bytes, int]:
        return {key: row for row, key in enumerate(self.prompts.as_bytes())}

    @torch.no_grad()
    def _sentiment(self, text: str) -> list[float]:
        """Alone, so that its rounding does not depend on the batch."""
        if (classifier := self.classifier) is None:
            return []
        ids = torch.tensor([*classifier.encode([text], truncation=True, max_length=classifier.window)])
        probabilities: list[float] = (
            classifier.model(ids.to(classifier.device)).logits[0].float().softmax(0).tolist()
        )
        return probabilities
