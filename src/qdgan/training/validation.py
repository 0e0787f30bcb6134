"""The figures after each epoch, and the rule for which epoch is best."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch

from qdgan.data.batching import Batch, shuffled_batches
from qdgan.decoding.sampling import sample
from qdgan.metrics import References, score
from qdgan.objectives.objective import Objective
from qdgan.training.prepare import Job

SAMPLES = 2000


class Validation:
    """Uses the same batches and random numbers each epoch, so that only the weights differ."""

    def __init__(self, job: Job, objective: Objective) -> None:
        self.job, self.objective, self.keep = job, objective, job.settings.keep

    @torch.no_grad()
    def measure(self, autocast: torch.autocast) -> dict[str, float]:
        job, generator, rng = self.job, self.objective.eval().generator, np.random.default_rng(0)
        batches = shuffled_batches(job.valid, job.settings.batch_size, rng)
        with autocast:
            figures = self.objective.judge(Batch.of(job.valid, rows, generator.device) for rows in batches)
        if self.keep == "objective":
            return figures
        drawn = sample(generator, SAMPLES, 1.0, rng).tokens
        if self.keep == "bleu-5":
            value = score(job.tokenizer.decode(drawn), self.references, ["bleu-5"])["bleu-5"].value
        else:
            assert job.oracle is not None
            value = float(job.oracle.to(generator.device).nll(drawn).sum() / len(drawn.ids))
        return figures | {self.keep: value}

    @cached_property
    def references(self) -> References:
        return References(self.job.corpus.valid)

    def badness(self, figures: Mapping[str, float]) -> float:
        if self.keep == "bleu-5":
            return -figures["bleu-5"]
        return figures["valid-loss" if self.keep == "objective" else self.keep]
