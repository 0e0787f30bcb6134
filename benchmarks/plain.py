"""A generator as it is usually written in PyTorch: `nn.LSTM`, a full log-softmax and `multinomial`."""

import json
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn

from qdgan.data.batching import Batch


class Plain(nn.Module):
    """A subclass's `forward` gives log-probabilities and the next state."""

    @property
    def device(self):
        return next(self.parameters()).device

    def loss(self, tokens, mask, reduction="mean"):
        log_probs, _ = self(F.pad(tokens[:, :-1], (1, 0)))
        return F.nll_loss(log_probs.flatten(0, 1), tokens.where(mask, -100).flatten(), reduction=reduction)

    @torch.no_grad()
    def nll(self, texts):
        tokens, mask = padded(texts, self.device)
        batches = zip(tokens.split(64), mask.split(64), strict=True)
        return sum(self.eval().loss(*batch, "sum").item() for batch in batches) / len(texts.ids)

    @torch.no_grad()
    def sample(self, count, batch_size, length, temperature=1, top_p=1):
        self.eval()
        texts = torch.zeros(count, length + 1, dtype=torch.long, device=self.device)
        for rows in texts.split(batch_size):
            state = None
            for step in range(length):
                log_probs, state = self(rows[:, step, None], state)
                masses = log_probs[:, 0].exp() if temperature == 1 else (log_probs[:, 0] / temperature).exp()
                if top_p < 1:
                    ranked, order = masses.sort(descending=True)
                    masses.scatter_(1, order, ranked * (ranked.cumsum(1) - ranked < top_p))
                rows[:, step + 1] = torch.multinomial(masses, 1)[:, 0]
        return texts[:, 1:]


class PlainLSTM(Plain):
    """Starts from a copy of the weights of one of qdgan's."""

    def __init__(self, shape, weights, dropout=0.0):
        super().__init__()
        self.embedding = nn.Embedding(shape.vocabulary, shape.hidden)
        self.layers = nn.ModuleList([nn.LSTM(shape.hidden, shape.hidden, batch_first=True)])
        self.output = nn.Linear(shape.hidden, shape.vocabulary)
        self.drop = nn.Dropout(dropout)
        weights = weights | {"output.weight": weights["output.weight"].T}
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, inputs, state=None):
        features, state = self.layers[0](self.drop(self.embedding(inputs)), state)
        return self.output(self.drop(features)).log_softmax(-1), state


class PlainTransformer(Plain):
    """GPT-2 from `transformers`, with its cache, at the size of one of qdgan's. Its weights are random."""

    def __init__(self, shape, _, dropout=0.0):
        import transformers

        super().__init__()
        size = {"n_embd": shape.hidden, "n_layer": shape.layers, "n_head": max(2, shape.hidden // 32)}
        rates = {"embd_pdrop": dropout, "resid_pdrop": dropout, "attn_pdrop": 0.0}
        tokens = {"vocab_size": shape.vocabulary, "bos_token_id": 0, "eos_token_id": 0}
        config = transformers.GPT2Config(**size, **rates, **tokens, activation_function="relu")
        self.model, self.cache = transformers.GPT2LMHeadModel(config), transformers.DynamicCache

    def forward(self, inputs, state=None):
        state = self.cache() if state is None else state
        return self.model(inputs, cache=state, use_cache=True).logits.log_softmax(-1), state


KINDS = {"lstm": PlainLSTM, "transformer": PlainTransformer}


def like(generator):
    model = KINDS[generator.shape.model](generator.shape, generator.state_dict(), generator.dropout)
    return model.to(generator.device)


def load(run):
    """A model and its tokenizer from a run's folder, with no checks."""
    shape = SimpleNamespace(**json.loads((run / "run.json").read_text(encoding="utf-8"))["shape"])
    model = KINDS[shape.model](shape, load_file(run / "weights.safetensors"))
    return model, Tokenizer.from_file(str(run / "tokenizer.json"))


def texts(model, tokenizer, *sizes, **dials):
    return tokenizer.decode_batch(model.sample(*sizes, **dials).tolist())


def chart(points, path):
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.subplots().plot(*zip(*points, strict=True), marker="o")
    figure.savefig(path, format="svg")


def padded(texts, device):
    """Every text, padded to the longest."""
    batch = Batch.of(texts, np.arange(len(texts)), device)
    return batch.tokens, batch.mask


def steps(model, texts, settings):
    """Train with qdgan's optimizer, schedule and clipping, pausing after each step."""
    from qdgan.training.learner import LARGEST_GRADIENT, schedule

    tokens, mask = padded(texts, model.device)
    total = settings.epochs * -(-len(texts) // settings.batch_size)
    optimizer = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: schedule(step, total))
    for _ in range(settings.epochs):
        for rows in torch.randperm(len(texts), device=model.device).split(settings.batch_size):
            optimizer.zero_grad()
            model.train().loss(tokens[rows], mask[rows]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), LARGEST_GRADIENT)
            optimizer.step()
            rates.step()
            yield
