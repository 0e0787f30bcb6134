from itertools import product

import pytest
import torch

from qdgan.data.batching import Batch
from qdgan.decoding import loop
from qdgan.decoding.rollouts import by_token, roll_out


def reward(texts):
    """Differs for every text."""
    return torch.sin(((texts.tokens + 1) * texts.mask * 4 ** torch.arange(texts.mask.size(1))).sum(1).float())


def rows_of(batch):
    return [tuple(tokens[mask].tolist()) for tokens, mask in zip(batch.tokens, batch.mask, strict=True)]


def exact_values(generator):
    """The expected reward of every prefix."""
    end, length = generator.shape.end, generator.shape.longest
    texts = sorted({t[: t.index(end) + 1] if end in t else t for t in product(range(3), repeat=length)})
    batch = Batch.join([Batch(torch.tensor([t]), torch.ones(1, len(t), dtype=torch.bool)) for t in texts])
    chances, rewards = generator.log_probs(batch).sum(1).exp().detach(), reward(batch)

    def value(prefix):
        weights = chances * torch.tensor([text[: len(prefix)] == prefix for text in texts])
        return float(weights @ rewards / weights.sum())

    return value


@pytest.mark.parametrize(("end", "block"), [(None, 1), (0, 1), (0, 2), (0, 3), (0, 9)])
def test_the_estimate_converges_to_the_exact_expected_reward(tiny, end, block):
    generator = tiny(vocabulary=3, end=end, longest=4)
    value, errors = exact_values(generator), []
    for rollouts in (4, 4000):
        texts, values = roll_out(generator, Batch.blank(12, generator.device), reward, rollouts, block, 4)
        exact = [[value(text[: (i + 1) * block]) for i in range(values.size(1))] for text in rows_of(texts)]
        errors.append((values - torch.tensor(exact)).abs().max())
    assert errors[1] < 4 / 4000**0.5
    assert errors[1] < errors[0] / 5 or errors[0] < 1e-6


def test_each_text_gets_its_own_reward_whatever_the_size_of_a_pass(tiny, monkeypatch):
    monkeypatch.setattr(loop, "MOST_ROWS", 20)
    texts, values = roll_out(tiny(), Batch.blank(50, torch.device("cpu")), reward, 2, 1, 3)
    assert len(set(texts.mask.sum(1).tolist())) > 2
    last = by_token(values, texts, 1).gather(1, texts.mask.sum(1, keepdim=True) - 1)[:, 0]
    assert last.tolist() == values[:, -1].tolist() == reward(texts).tolist()


def test_tokens_get_the_figure_of_their_block():
    texts = Batch(torch.zeros(2, 3, dtype=torch.long), torch.tensor([[True] * 3, [True, False, False]]))
    assert by_token(torch.tensor([[1, 2], [3, 4]]), texts, 2).tolist() == [[1, 1, 2], [3, 0, 0]]
