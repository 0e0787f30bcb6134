"""The language-model score: nats per token under a pretrained model. Lower is more likely."""

import math

import numpy as np
import torch
import transformers
from torch import Tensor

from qdgan.errors import InputError
from qdgan.metrics.corpus import Request
from qdgan.metrics.intervals import POSITIVE, Estimate, mean
from qdgan.metrics.pretrained import Pretrained


def lm_score(request: Request) -> Estimate:
    model = request.keeper.cached(
        ("model", request.name, request.model),
        # In float32: GPT-2's logits are near -100, where bfloat16 moves in steps of 0.5.
        lambda: Pretrained(request.model, transformers.AutoModelForCausalLM),
    )
    end = model.tokenizer.eos_token_id
    if end is None or model.reads_ahead():
        raise InputError(
            f"lm-score needs a model that reads left to right, like GPT-2. {request.model!r} is not."
        )
    start = end if model.tokenizer.bos_token_id is None else model.tokenizer.bos_token_id

    def nats(ids: Tensor, mask: Tensor) -> Tensor:
        logits = model.model(input_ids=ids[:, :-1], use_cache=False).logits  # padding only follows
        picked = logits.gather(2, ids[:, 1:, None])[..., 0]
        return torch.where(mask[:, 1:], logits.logsumexp(2) - picked, 0).sum(1)

    # A long text is read in windows that share one token, so each token is predicted once.
    windows, owners, sizes, step = [], [], [], model.window - 1
    for text, row in enumerate(model.encode(request.texts.texts, add_special_tokens=False)):
        whole = (start, *row, end)
        windows += [whole[at : at + model.window] for at in range(0, len(whole) - 1, step)]
        owners += [text] * math.ceil((len(whole) - 1) / step)
        sizes.append(len(whole) - 1)
    sums = np.bincount(owners, model.run(windows, nats, "lm-score"))
    signature = request.signature(against=False, model=request.model, window=model.window)
    return mean(sums / sizes, signature, POSITIVE, weights=sizes)
