"""Refusing a job that is too large, before any of its networks takes memory."""

import numpy as np
import torch

from qdgan import processes
from qdgan.config import Settings
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError
from qdgan.hardware import BYTES_A_WEIGHT, check_memory, pick_device
from qdgan.models import Shape, build
from qdgan.models.weights import Unfilled
from qdgan.objectives import OBJECTIVES
from qdgan.objectives.objective import Objective

MOST_NUMBERS = 500_000_000
BYTES_A_FEATURE = 60  # what the backward pass needs, for each token, layer and hidden unit
SMALLEST_SHARD = 2  # texts; a policy gradient compares each with the others


def check_size(settings: Settings, shape: Shape, train: Tokens) -> None:
    with torch.device("meta"), Unfilled():
        objective = OBJECTIVES[settings.method](build(shape), settings, train)
    if processes.count() > 1:
        _check_shards(objective)
    weights = sum(weight.numel() for weight in objective.parameters())
    if shape.source is None:
        _check_numbers(weights, objective.activations())
    _check_memory(settings, shape, train, weights, objective.activations())


def _check_numbers(weights: int, activations: float) -> None:
    if weights > MOST_NUMBERS:
        raise InputError(
            f"These networks would have {weights:,} weights, and the limit is {MOST_NUMBERS:,}. "
            "Lower --hidden, --layers or --vocabulary."
        )
    if activations > MOST_NUMBERS:
        raise InputError(
            f"A step would hold {activations:,.0f} numbers, and the limit is "
            f"{MOST_NUMBERS:,}. Lower --batch-size, --max-length or --vocabulary."
        )


def _check_shards(objective: Objective) -> None:
    smallest = min(map(len, objective.epoch(np.random.default_rng(0))))
    if smallest < (needed := SMALLEST_SHARD * processes.count()):
        raise InputError(
            f"{processes.count()} processes need batches of {needed} texts or more, and one has {smallest}. "
            "Raise --batch-size, or start fewer processes."
        )


def _check_memory(settings: Settings, shape: Shape, train: Tokens, weights: int, activations: float) -> None:
    tokens = -(-min(settings.batch_size, len(train)) // processes.count()) * int(train.costs.max())
    needed = (
        BYTES_A_WEIGHT * weights + BYTES_A_FEATURE * tokens * shape.hidden * shape.layers + 4 * activations
    )
    remedy = "Lower --batch-size, --prompt-length or --max-length, or choose a smaller --model"
    if shape.source is None:
        remedy = "Lower --batch-size, --max-length, --hidden or --layers"
    check_memory(settings.model, needed, pick_device(settings.device), remedy)
