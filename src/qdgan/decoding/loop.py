"""The only token loop."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from qdgan.data.batching import Batch
from qdgan.models.generator import Generator

# Bounds the memory of one pass: a Transformer keeps this many features of each layer.
FEATURES_AT_ONCE = 1 << 25
PRETRAINED_CACHE_BYTES = 1 << 31  # its weights are read at each step, so it needs many rows
CUDA_CACHE_SHARE = 1 / 16  # of the card's memory, in place of that
MOST_ROWS = 4096


class Choice(NamedTuple):
    tokens: Tensor
    log_probs: Tensor
    # Where texts branch: the row that each token continues, and the text that it makes. Rows may repeat.
    branches: tuple[Tensor, Tensor] | None = None
    soft: Tensor | None = None  # [rows, vocabulary], which the generator then reads in place of `tokens`


# From features [rows, hidden], the texts that those rows belong to, and all texts so far [texts, steps].
Choose = Callable[[Tensor, Tensor, Tensor], Choice]


def decode(
    generator: Generator, prefixes: Batch, choose: Choose, room: int = 0, longest: int | None = None
) -> tuple[Batch, Tensor]:
    """Texts that go on from `prefixes`, and the log-probability of each chosen token, else 0.

    After them come `room` more texts, which stay empty unless a branch makes them.
    """
    end, device, longest = generator.shape.end, generator.device, longest or generator.shape.longest
    texts = torch.arange(len(prefixes.tokens), device=device)
    roots = F.pad(texts, (0, room))  # the prefix of each text
    tokens = torch.zeros(len(roots), longest, dtype=torch.long, device=device)
    mask, log_probs = torch.zeros_like(tokens, dtype=torch.bool), torch.zeros(tokens.shape, device=device)
    with generator.running():
        inputs, state = torch.full_like(texts, generator.first), generator.opening(prefixes)
        for step in range(longest):
            features, state = generator.step(inputs, state)
            chosen, log_prob, branches, soft = choose(features, texts, tokens[:, :step])
            rows = None
            if branches is not None:
                rows, parents, texts = branches[0], texts[branches[0]], branches[1]
                for record in (tokens[:, :step], log_probs[:, :step], mask[:, :step], roots):
                    record[texts] = record[parents]
            if step < prefixes.mask.size(1):
                given, theirs = prefixes.mask[roots[texts], step], prefixes.tokens[roots[texts], step]
                chosen, log_prob = theirs.where(given, chosen), log_prob.where(~given, 0)
            tokens[texts, step], log_probs[texts, step], mask[texts, step] = chosen, log_prob, True
            inputs = chosen if soft is None else soft
            if end is not None and len(going := (chosen != end).nonzero()[:, 0]) < len(texts):
                texts, inputs, rows = texts[going], inputs[going], going if rows is None else rows[going]
            if not len(texts):
                break
            if rows is not None:
                state = generator.select(state, rows)
    prompts = None if prefixes.prompts is None else prefixes.prompts.select(roots)
    return Batch(tokens, mask, prompts).first(step + 1), log_probs[:, : step + 1]


def rows_at_once(generator: Generator, prompt_length: int = 0) -> int:
    shape, features = generator.shape, FEATURES_AT_ONCE
    if shape.source is not None:  # keys and values; a decoder copies its prompts' at each step
        room = PRETRAINED_CACHE_BYTES
        if generator.device.type == "cuda":
            room = int(CUDA_CACHE_SHARE * torch.cuda.get_device_properties(generator.device).total_memory)
        features = room // generator.precision.itemsize // (2 if shape.source.has_encoder else 4)
    return min(MOST_ROWS, -(-features // ((prompt_length + shape.longest) * shape.hidden * shape.layers)))
