"""A generator as it is usually written in PyTorch: `nn.LSTM`, a full log-softmax and `multinomial`."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from qdgan.data.batching import Batch
from qdgan.training.learner import LARGEST_GRADIENT, schedule


class PlainLSTM(nn.Module):
    """Starts from a copy of the weights of one of qdgan's."""

    def __init__(self, generator):
        super().__init__()
        shape = generator.shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.hidden)
        self.layers = nn.ModuleList([nn.LSTM(shape.hidden, shape.hidden, batch_first=True)])
        self.output = nn.Linear(shape.hidden, shape.vocabulary)
        self.drop = nn.Dropout(generator.dropout)
        weights = generator.state_dict() | {"output.weight": generator.output.weight.T}
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
        self.device = generator.device
        self.to(self.device)

    def forward(self, inputs, state=None):
        features, state = self.layers[0](self.drop(self.embedding(inputs)), state)
        return self.output(self.drop(features)).log_softmax(-1), state

    def loss(self, tokens, mask, reduction="mean"):
        log_probs, _ = self(F.pad(tokens[:, :-1], (1, 0)))
        return F.nll_loss(log_probs.flatten(0, 1), tokens.where(mask, -100).flatten(), reduction=reduction)

    @torch.no_grad()
    def nll(self, texts):
        tokens, mask = padded(texts, self.device)
        batches = zip(tokens.split(64), mask.split(64), strict=True)
        return sum(self.eval().loss(*batch, "sum").item() for batch in batches) / len(texts.ids)

    @torch.no_grad()
    def sample(self, count, batch_size, length):
        self.eval()
        texts = torch.zeros(count, length + 1, dtype=torch.long, device=self.device)
        for rows in texts.split(batch_size):
            state = None
            for step in range(length):
                log_probs, state = self(rows[:, step, None], state)
                rows[:, step + 1] = torch.multinomial(log_probs[:, 0].exp(), 1)[:, 0]
        return texts[:, 1:]


def padded(texts, device):
    """Every text, padded to the longest."""
    batch = Batch.of(texts, np.arange(len(texts)), device)
    return batch.tokens, batch.mask


def steps(model, texts, settings):
    """Train with qdgan's optimizer, schedule and clipping, pausing after each step."""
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
