"""What an experiment is to train and measure. It is saved with the results, which then need nothing else."""

import json
from hashlib import blake2b
from typing import Any, Literal

from pydantic import BaseModel

from qdgan.config import flag

Stop = dict[str, Any]  # the decoding options of one point


def digest(*parts: object) -> str:
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=5).hexdigest()


def label(stop: Stop) -> str:
    return " ".join(f"{flag(key)}={value:.12g}" for key, value in sorted(stop.items())) or "the run's own"


class Cell(BaseModel):
    """One system with one seed."""

    system: str
    family: str  # its table's name
    baseline: str | None
    seed: int
    run: str  # the name of its folders, which follows from its data and settings, not from `system`
    init: str | None  # the run that it starts from
    options: dict[str, Any]  # of `train`, without `init`
    settings: dict[str, Any]  # the same, with the defaults that do not depend on the data

    def __str__(self) -> str:
        return f"{self.system}, seed {self.seed}"


class Survey(BaseModel):
    """Some metrics at some points."""

    kind: Literal["sweep", "costly", "replies"]
    split: Literal["valid", "test"]
    n: int | None  # samples, or prompts
    references: int | None = None
    seed: int
    stops: list[Stop]
    metrics: list[str]
    models: dict[str, str]

    @property
    def context(self) -> str:
        """Figures that share this, a point and a metric are the same figure."""
        return f"{self.split}-{digest(self.kind == 'replies', self.n, self.references, self.seed)}"

    def stored_as(self, metric: str) -> str:
        return f"{metric}@{self.models[metric]}" if metric in self.models else metric

    def for_real_text(self) -> Survey:
        return self.model_copy(update={"stops": [{}], "seed": 0})


class Plan(BaseModel):
    title: str
    split: Literal["valid", "test"]
    real: str  # the name of the folder with real text's figures
    cells: list[Cell]
    surveys: list[Survey]
    levels: list[float] | None
    notes: list[str]
