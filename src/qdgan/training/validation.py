"""The figures after each epoch, and the rule for which epoch is best."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from qdgan.data.batching import Batch, shuffled_batches
from qdgan.decoding.sampling import sample
from qdgan.metrics import References, score
from qdgan.objectives.objective import Objective
from qdgan.training.health import vital_signs
from qdgan.training.prepare import Job

SAMPLES, PRETRAINED_SAMPLES = 2000, 64


class Validation:
    """Uses the same batches and random numbers each epoch, so that only the weights differ."""

    def __init__(self, job: Job, objective: Objective) -> None:
        self.job, self.objective, self.keep = job, objective, job.settings.keep
        self.samples = SAMPLES if job.shape.source is None else PRETRAINED_SAMPLES

    @torch.no_grad()
    def measure(self, autocast: torch.autocast) -> dict[str, float]:
        job, generator, rng = self.job, self.objective.eval().generator, np.random.default_rng(0)
        batches = shuffled_batches(job.valid, job.settings.batch_size, rng)
        with autocast:
            figures = self.objective.judge(Batch.of(job.valid, rows, generator.device) for rows in batches)
        if self.keep == "objective" and not self.objective.may_collapse:
            return figures
        blanks = job.valid.take(np.arange(self.samples) % len(job.valid)).cut(0)
        drawn = sample(generator, self.samples, 1.0, rng, blanks)
        tokens = drawn.tokens
        if self.objective.may_collapse:
            figures |= {"entropy": float(drawn.nll.sum() / len(tokens.ids)), **vital_signs(tokens)}
        if self.keep == "bleu-5":
            figures["bleu-5"] = score(job.tokenizer.decode(tokens), self.references, ["bleu-5"])[
                "bleu-5"
            ].value
        if job.oracle is not None:
            figures["nll-oracle"] = float(job.oracle.to(generator.device).nll(tokens).sum() / len(tokens.ids))
        return figures

    @cached_property
    def real_signs(self) -> dict[str, float]:
        """Of as many training texts as there are samples, drawn like them with replacement."""
        rows = np.random.default_rng(0).integers(len(self.job.train), size=self.samples)
        return vital_signs(replace(self.job.train, prompts=None).take(rows))

    @cached_property
    def references(self) -> References:
        return References(self.job.corpus.valid)

    def better(self, figures: Mapping[str, float], best: Mapping[str, float]) -> bool:
        key = "valid-loss" if self.keep == "objective" else self.keep
        if key not in figures:
            return True
        return figures[key] > best[key] if key == "bleu-5" else figures[key] < best[key]
