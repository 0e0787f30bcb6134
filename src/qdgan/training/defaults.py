"""Settings chosen from the data. The formulas fit validation results from 2,000 to 75,000 texts."""

import math

import numpy as np
import torch

from qdgan.config import Settings
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError
from qdgan.hardware import pick_device, pick_precision
from qdgan.models.generator import Source

SMALL, LARGE = 100_000, 5_000_000  # tokens of training text
MIDDLING = 400_000  # past this, a processor without bfloat16 gets half the work, to finish in as many minutes
FINE_TUNING_STEPS = 500


def vocabulary(settings: Settings) -> Settings:
    return settings.fill(vocabulary=50_000 if settings.tokenizer == "whitespace" else 8000)


def max_length(settings: Settings, train: Tokens, most: int = 1024) -> Settings:
    """Only a text far longer than the others is cut."""
    usual = int(np.quantile(train.lengths, 0.99, method="lower"))
    return settings.fill(max_length=min(1024, most, max(128, 2 * usual)))


def window(settings: Settings, train: Tokens, source: Source) -> Settings:
    """Share out a pretrained model's window. A decoder's prompts get at least half."""
    prompted, shortest = settings.prompt_column is not None, 2
    reserved = (settings.prompt_length or source.window // 2) * prompted
    settings = max_length(settings, train, max(1, source.room_for_reply(reserved) - 1))
    if settings.max_length >= (room := source.room_for_reply(shortest * prompted)):
        raise InputError(f"{settings.model} has room for texts of {room - 1:,} tokens. Lower --max-length.")
    if not prompted:
        return settings
    room = source.room_for_prompt(settings.max_length + 1)
    length = settings.prompt_length or room
    if length > room:
        raise InputError(f"{settings.model} has room for prompts of {room:,} tokens. Lower --prompt-length.")
    end = length // 2 if settings.prompt_end is None else settings.prompt_end
    if end > length:
        raise InputError(f"Only {length:,} tokens of a prompt are read. Lower --prompt-end.")
    return settings.model_copy(update={"prompt_length": length, "prompt_end": end})


def training(
    settings: Settings, train: Tokens, vocabulary: int, synthetic: bool, source: Source | None = None
) -> Settings:
    mle = settings.for_mle()
    mle = _for_pretrained(mle, train, source) if source else _for_mle(mle, train, vocabulary, synthetic)
    return settings.complete(mle, -(-len(train) // mle.batch_size), train.mean_length)


def _for_pretrained(settings: Settings, train: Tokens, source: Source) -> Settings:
    exact = "epochs" in settings.model_fields_set
    settings = settings.fill(batch_size=8 if train.costs.mean() > 100 else 16)
    steps = min(settings.epoch_steps or math.inf, len(train) / settings.batch_size)
    settings = settings.fill(epochs=min(20, math.ceil(FINE_TUNING_STEPS / steps)))
    return settings.fill(
        # T5's weights are larger than others'.
        learning_rate=1e-4 * 768 / settings.hidden * (4 if "t5" in source.config["model_type"] else 1),
        dropout=0.1 if settings.epochs * steps * settings.batch_size > 1.5 * len(train) else 0.0,
        weight_decay=0.01,
        patience=0 if exact else 3,
    )


def _for_mle(settings: Settings, train: Tokens, vocabulary: int, synthetic: bool) -> Settings:
    exact = "epochs" in settings.model_fields_set
    tokens, transformer = len(train.ids), settings.model == "transformer"
    device = pick_device(settings.device)
    thrifty = tokens > MIDDLING and device.type == "cpu" and pick_precision("auto", device) == torch.float32
    most_texts = 32 if tokens < SMALL else 64 if tokens < LARGE else 128
    settings = settings.fill(
        hidden=32 if synthetic else 128 if tokens < SMALL or transformer else 192 if thrifty else 256,
        layers=2 if transformer else 1,
        # Long texts come in smaller batches, of about 2,000 tokens.
        batch_size=min(most_texts, max(8, 2 ** round(math.log2(2048 / train.mean_length)))),
        epochs=min(30, max(1, round((17 if thrifty else 25) * (200_000 / tokens) ** 0.6))),
    )
    hidden = settings.hidden
    settings = settings.fill(learning_rate=0.03 * min(1, 32 / hidden) ** 0.75 / (2 if transformer else 1))
    weights = 2 * vocabulary * hidden + (12 if transformer else 8) * hidden**2 * settings.layers
    # Overfitting grows with the weights for each token, and needs texts to be seen again.
    dropout = min(0.5, max(0, 0.1 + 0.11 * math.log(weights / tokens))) * min(1, (settings.epochs - 1) / 8)
    dropout *= 0.65 if transformer else 1  # it applies in more places
    steps = len(train) / settings.batch_size
    return settings.fill(
        dropout=round(dropout, 2),
        # Capped so that a weight remembers more than one epoch.
        weight_decay=min(0.15, 0.7 / (settings.learning_rate * steps)),
        patience=0 if exact else max(3, settings.epochs // 3),
    )
