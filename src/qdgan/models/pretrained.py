"""Generators on `transformers` models: encoder-decoders such as BART, and decoders such as GPT-2."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import DynamicCache, EncoderDecoderCache
from transformers.initialization import no_init_weights
from transformers.modeling_outputs import BaseModelOutput

from qdgan.data.batching import Batch, spans
from qdgan.hardware import autocast
from qdgan.hub import quietly
from qdgan.models.dropout import dropping
from qdgan.models.generator import Generator, Shape, State
from qdgan.models.held import cast, holding, times
from qdgan.models.output import OutputLayer
from qdgan.models.shortcuts import Memory, Shortcuts

# Of prompts. On the CPU, more would leave the cache.
CPU_TOKENS_AT_ONCE, DEVICE_TOKENS_AT_ONCE = 2048, 32_768
# Tokens x layers x hidden size x bytes in one backward pass. For BART in bfloat16, 8 posts of 512 tokens.
CPU_FEATURES_KEPT = 42_000_000
HIDDEN_SHARE = 0.35  # of the tokens that an encoder sees of a plain text, in spans of SPAN
SPAN = 3


def architecture(config: Any) -> Any:
    return (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )


def build_pretrained(shape: Shape, dropout: float, model: Any = None) -> Pretrained:
    """Without `model`, its weights are yet to be loaded."""
    assert shape.source is not None
    if model is None:
        with quietly(), no_init_weights():
            config = transformers.AutoConfig.for_model(**shape.source.config)
            model = architecture(config).from_config(config, dtype=torch.float32)
        model.tie_weights()
        if not shape.source.tied:
            head = model.get_output_embeddings()
            head.weight = nn.Parameter(torch.empty_like(head.weight))
    return (EncoderDecoder if model.config.is_encoder_decoder else Decoder)(shape, dropout, model)


class Head(OutputLayer):
    """The model's own output layer, whose matrix is often its embedding too."""

    def __init__(self, model: Any) -> None:
        nn.Module.__init__(self)
        self.layer = model.get_output_embeddings()
        zeros = torch.zeros(self.layer.out_features)
        self.register_buffer("writable", zeros == 0)
        if self.layer.bias is None:
            self.register_buffer("bias", zeros)
        else:
            self.bias = self.layer.bias
        if hasattr(model, "final_logits_bias"):  # BART's, which never trains
            self.bias[:] = model.final_logits_bias[0]

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        return self.layer.weight.T  # type: ignore[no-any-return]

    def forward(self, features: Tensor) -> Tensor:
        return times(features, self.layer.weight, self.bias, transposed=True)

    def cast(self) -> Tensor:
        return cast(self.layer.weight)[0].T


class Pretrained(Generator):
    """A state is never changed, so several passes can go on from one."""

    def __init__(self, shape: Shape, dropout: float, model: Any) -> None:
        super().__init__(shape, 0.0, (model.get_decoder().get_input_embeddings(), Head(model)))
        assert shape.source is not None
        self.model, self.rate = model.eval(), dropout
        self.source, self.first = shape.source, shape.source.lead[-1]
        self.scale = getattr(self.embedding, "embed_scale", getattr(model.get_decoder(), "embed_scale", 1.0))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.eval()  # `Shortcuts` applies the dropout
        return self

    @contextmanager
    def running(self) -> Iterator[None]:
        with autocast(self.device, self.precision), holding():
            yield

    def start(self, rows: int) -> State:
        return self.read(Batch.blank(rows, self.device))

    @abstractmethod
    def read(self, prompts: Batch) -> State: ...

    def embed(self, inputs: Tensor) -> Tensor:
        table = self.embedding.weight
        embedded = times(inputs, table).float() if inputs.is_floating_point() else F.embedding(inputs, table)
        return embedded * self.scale

    def features(self, batch: Batch) -> Tensor:
        """A large batch goes in parts. All but the last are computed again in the backward pass."""
        count, steps = batch.mask.shape
        tokens = steps + (0 if batch.prompts is None else batch.prompts.mask.size(1))
        each = tokens * self.shape.layers * self.shape.hidden * self.precision.itemsize
        size = max(1, CPU_FEATURES_KEPT // each)
        if size >= count or batch.start is not None or not (batch.mask.is_cpu and torch.is_grad_enabled()):
            return super().features(batch)
        *early, last = map(batch.select, spans(count, size))
        # An objective may have turned dropout off again by the backward pass.
        as_now = dropping(self, self.training)(super().features)
        parts = [checkpoint(as_now, part, use_reentrant=False) for part in early]
        parts.append(super().features(last))
        return torch.cat([F.pad(part, (0, 0, 0, steps - part.size(1))) for part in parts])

    def _framed(self, prompts: Batch) -> Batch:
        """Between the special tokens that the model expects."""
        head, tail = (prompts.tokens.new_tensor(ids) for ids in (self.source.head, self.source.tail))
        ends = prompts.mask.sum(1, keepdim=True) + len(head)
        tokens = F.pad(prompts.tokens, (len(head), len(tail)))
        tokens[:, : len(head)] = head
        tokens.scatter_(1, ends + torch.arange(len(tail), device=self.device), tail.expand(len(tokens), -1))
        return Batch(tokens, torch.arange(tokens.size(1), device=self.device) < ends + len(tail))

    def _shortcuts(self, memory: Memory | None = None) -> Shortcuts:
        return Shortcuts(self.model.get_output_embeddings(), self.rate * self.training, memory)


class Decoder(Pretrained):
    """Reads the prompt, the end token, and the reply. A state is a cache and its mask."""

    def read(self, prompts: Batch) -> State:
        tokens, mask = _right_aligned(self._framed(prompts))
        state = DynamicCache(), mask[:, :0]
        return self._advance(self.embed(tokens), mask, state)[1] if mask.size(1) else state

    def history(self, prompts: Batch) -> Tensor:
        tokens, mask = _right_aligned(self._framed(prompts))
        return F.pad(tokens.where(mask, -1), (0, 1), value=self.first)

    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        return self._advance(inputs, inputs.new_ones(inputs.shape[:2], dtype=torch.bool), state)

    def _advance(self, inputs: Tensor, real: Tensor, state: State) -> tuple[Tensor, State]:
        cache, mask = _copied(state[0]), torch.cat([state[1], real], dim=1)
        positions = (mask.cumsum(1)[:, -real.size(1) :] - 1).clamp(0, self.source.window - 1)
        with self._shortcuts() as shortcuts:
            self.model(
                inputs_embeds=inputs, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True
            )
        return shortcuts.features, (cache, mask)

    def select(self, state: State, rows: Tensor) -> State:
        return _copied(state[0], rows), state[1][rows]


class EncoderDecoder(Pretrained):
    """A state is the decoder's cache, and the encoder's memory."""

    def read(self, prompts: Batch) -> State:
        prompts = self._framed(prompts)
        count, steps = prompts.mask.shape
        at_once = CPU_TOKENS_AT_ONCE if prompts.mask.is_cpu else DEVICE_TOKENS_AT_ONCE
        size, parts = count if torch.is_grad_enabled() else -(-at_once // steps), []
        for first in range(0, count, size):
            part = prompts.select(slice(first, first + size))
            with self._shortcuts():
                encoded = self.model.get_encoder()(input_ids=part.tokens, attention_mask=part.mask)[0]
            parts.append(F.pad(encoded.to(self.precision), (0, 0, 0, steps - encoded.size(1))))
        state = DynamicCache(), Memory(torch.cat(parts), prompts.mask, DynamicCache())
        lead = self.history(prompts)[:, :-1]
        return self.advance(self.embed(lead), state)[1] if lead.size(1) else state

    def history(self, prompts: Batch) -> Tensor:
        return prompts.tokens.new_tensor(self.source.lead).expand(len(prompts.tokens), -1)

    def opening(self, texts: Batch) -> State:
        """A plain text is learnt by turns from nothing, which sampling needs, and from itself with gaps."""
        if texts.prompts is None and self.training and torch.rand(()) < 0.5:
            return self.read(self._with_gaps(texts))
        return super().opening(texts)

    def _with_gaps(self, texts: Batch) -> Batch:
        """Each hidden stretch becomes one mask token, as in BART's pre-training."""
        texts = texts.first(self.source.window - len(self.source.head) - len(self.source.tail))
        count, steps = texts.mask.shape
        spans = torch.rand(count, steps // SPAN + 1, device=self.device) < HIDDEN_SHARE
        hidden = spans.repeat_interleave(SPAN, dim=1)[:, :steps]
        kept = texts.mask & (texts.tokens != self.shape.end) & ~(hidden & F.pad(hidden, (1, -1)))
        mask, order = kept.sort(dim=1, descending=True, stable=True)
        return Batch(texts.tokens.where(~hidden, self.source.gap).gather(1, order), mask).select(slice(None))

    def advance(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        cache, memory = _copied(state[0]), state[1]
        # Once it has the keys and values, the decoder looks only at this one's shape.
        encoded = memory.encoded if memory.sources is None else memory.encoded[:1].expand(len(inputs), -1, -1)
        with self._shortcuts(memory) as shortcuts:
            self.model(
                decoder_inputs_embeds=inputs,
                encoder_outputs=BaseModelOutput(encoded),
                cache=EncoderDecoderCache(cache, memory.cache),
                use_cache=True,
            )
        return shortcuts.features, (cache, memory)

    def select(self, state: State, rows: Tensor) -> State:
        cache, memory = state
        sources = rows if memory.sources is None else memory.sources[rows]
        mask, shared = memory.mask, memory.cache
        wanted, renumbered = sources.unique(return_inverse=True)
        if len(wanted) < 0.7 * len(mask):  # worth the copy
            mask, shared, sources = mask[wanted], _copied(shared, wanted), renumbered
        return _copied(cache, rows), Memory(memory.encoded, mask, shared, sources)


def _right_aligned(texts: Batch) -> tuple[Tensor, Tensor]:
    mask, order = texts.mask.sort(dim=1, stable=True)
    return texts.tokens.gather(1, order), mask


def _copied(cache: Any, rows: Tensor | None = None) -> Any:
    """A cache that can grow, or lose rows, and leave this one as it is."""
    cache = copy(cache)
    cache.layers = list(map(copy, cache.layers))
    if rows is not None:
        cache.reorder_cache(rows)
    return cache
