"""Pretrained models, loaded by name or folder and run over many texts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

from qdgan.data.batching import longest_first
from qdgan.errors import InputError
from qdgan.hardware import pick_device, pick_precision
from qdgan.hub import load_model
from qdgan.metrics.arrays import Floats, Ints
from qdgan.metrics.corpus import Request
from qdgan.progress import progress

Row = tuple[int, ...]
Pooling = Literal["first", "last"]
MAX_WINDOW = 1024  # tokens that a model reads at once, as in MAUVE's paper
BATCH_TOKENS = 1024  # larger batches leave the processor's cache
GPU_BATCH_TOKENS = 4096


class Pretrained:
    def __init__(
        self,
        name: str,
        architecture: Any = transformers.AutoModel,
        *,
        fast: bool = False,
        option: str = "--model METRIC=FOLDER",
    ) -> None:
        """`fast` allows bfloat16, on a processor that computes in it."""
        self.device = pick_device()
        halved = fast and self.device.type == "cpu" and pick_precision("auto", self.device) == torch.bfloat16
        self.precision = "bfloat16" if halved else "float32"
        model, self.tokenizer = load_model(name, architecture, self.precision, option)
        if model.config.is_encoder_decoder:
            raise InputError(f"The model {name!r} is an encoder-decoder. Choose one like BERT or GPT-2.")
        self.model = model.to(self.device)
        positions = getattr(model.config, "max_position_embeddings", MAX_WINDOW)
        self.window: int = min(self.tokenizer.model_max_length, positions, MAX_WINDOW)

    def encode(self, texts: Sequence[str], **options: bool | int) -> Iterator[Row]:
        for start in range(0, len(texts), 1000):
            # A lone surrogate is a legal string that the tokenizer refuses.
            chunk = [text.encode(errors="replace").decode() for text in texts[start : start + 1000]]
            yield from map(tuple, self.tokenizer(chunk, verbose=False, **options).input_ids)

    def run(self, rows: Sequence[Row], compute: Callable[[Tensor, Tensor], Tensor], label: str) -> Floats:
        """`compute(ids, mask)` for each row, in float32.

        Distinct rows run once, longest first. So there is little padding, and the batches, with their
        rounding, do not depend on the order of the texts.
        """
        distinct = sorted(set(rows), key=lambda row: (-len(row), row))
        budget = BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        results, sizes = [], np.array(list(map(len, distinct)))
        with torch.inference_mode(), progress(int(sizes.sum()), label, "token") as bar:
            for own in longest_first(sizes, lambda width: max(budget // width, 1)):
                batch, width = [distinct[place] for place in own], int(sizes[own[0]])
                ids = torch.tensor([row + (0,) * (width - len(row)) for row in batch], device=self.device)
                lengths = torch.tensor(list(map(len, batch)), device=self.device)
                mask = torch.arange(width, device=self.device) < lengths[:, None]
                results.append(compute(ids, mask).to("cpu", torch.float32, copy=True).numpy())
                bar.update(sum(map(len, batch)))
        places = {row: place for place, row in enumerate(distinct)}
        return np.concatenate(results)[[places[row] for row in rows]]

    def features(self, texts: Sequence[str], pooling: Pooling, label: str) -> Floats:
        """The last layer's state at each text's first or last token. A text is cut at the model's window."""

        def pooled(ids: Tensor, mask: Tensor) -> Tensor:
            states: Tensor = self.model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            return states[:, 0] if pooling == "first" else states[range(len(ids)), mask.sum(1) - 1]

        empty = (self.tokenizer.eos_token_id or 0,)
        rows = [row or empty for row in self.encode(texts, truncation=True, max_length=self.window)]
        return self.run(rows, pooled, label)

    def reads_ahead(self) -> bool:
        """Whether the first position sees the second, as in BERT. Configurations do not say so reliably."""
        with torch.inference_mode():
            one, other = self.model(input_ids=torch.tensor([[1, 2], [1, 3]], device=self.device))[0][:, 0]
        return not torch.allclose(one, other, rtol=1e-5, atol=1e-6)


class Features(NamedTuple):
    """Rows follow the texts in sorted order, so that nothing computed from them depends on the given one."""

    texts: Floats
    references: Floats
    places: Ints  # the row of each text as given
    signature: str


def both_features(request: Request, pooling: Pooling, *, fast: bool) -> Features:
    """The references keep the model and their own features for the next request."""
    references, key = request.references, (request.name, request.model)
    model = references.cached(("model", *key), lambda: Pretrained(request.model, fast=fast))
    if pooling == "first" and not model.reads_ahead():
        raise InputError(
            f"{request.name} reads a text's first token, where {request.model!r} has not seen the rest. "
            "Choose an encoder like BERT."
        )
    theirs = references.cached(
        ("features", *key),
        lambda: model.features(sorted(references.texts), pooling, f"{request.name}, references"),
    )
    texts = request.texts.texts
    order = sorted(range(len(texts)), key=texts.__getitem__)
    ours = model.features([texts[row] for row in order], pooling, f"{request.name}, texts")
    signature = request.signature(
        model=request.model, token=pooling, window=model.window, dtype=model.precision
    )
    return Features(ours, theirs, np.argsort(order), signature)
