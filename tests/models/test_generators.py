import numpy as np
import pytest
import torch
import torch.nn.functional as F

from qdgan.data.batching import Batch
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError
from qdgan.hardware import pick_device, pick_precision
from qdgan.models.generator import START
from qdgan.models.lstm import recur

CPU = torch.device("cpu")


def random_texts(count=9):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 7, count)
    return Tokens(rng.integers(0, 7, lengths.sum(), dtype=np.int32), lengths)


def test_stepping_gives_the_log_probabilities_of_scoring_whole_texts(tiny):
    generator, batch = tiny(), Batch.of(random_texts(), np.arange(9), CPU)
    inputs, state, stepped = torch.full((9,), START), generator.start(9), []
    for tokens in batch.tokens.T:
        features, state = generator.step(inputs, state)
        stepped.append((generator.output(features) / 0.8).log_softmax(1)[range(9), tokens])
        inputs = tokens
    expected = torch.stack(stepped, 1) * batch.mask
    torch.testing.assert_close(generator.log_probs(batch, 0.8), expected, rtol=0, atol=2e-5)


def test_a_one_hot_input_is_its_token_and_carries_a_gradient(tiny):
    generator, tokens = tiny(), torch.tensor([3, 0, 6])
    soft = F.one_hot(tokens, 7).float().requires_grad_()
    from_ids, from_vectors = (generator.step(inputs, generator.start(3))[0] for inputs in (tokens, soft))
    torch.testing.assert_close(from_ids, from_vectors)
    assert torch.autograd.grad(from_vectors[:, 0].sum(), soft)[0].abs().sum() > 0


def test_selected_rows_go_on_as_they_would_have(tiny):
    generator, tokens, rows = tiny(), torch.tensor([3, 0, 6]), torch.tensor([2, 2, 0])
    _, state = generator.step(tokens, generator.start(3))
    whole, _ = generator.step(tokens, state)
    torch.testing.assert_close(generator.step(tokens[rows], generator.select(state, rows))[0], whole[rows])


def test_padding_and_company_change_no_score(tiny):
    generator, texts = tiny(), random_texts()
    batches = [Batch.of(texts, np.array([row]), CPU) for row in range(9)]
    alone = [[-generator.log_probs(batch, t).sum().item() for batch in batches] for t in (1, 0.6)]
    assert generator.nll_at(texts, [1, 0.6]) == pytest.approx(np.array(alone), abs=1e-4)


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_precision_follows_the_hardware(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert pick_precision("auto", CPU) == expected
    assert pick_precision("float32", CPU) == torch.float32


def test_bfloat16_is_refused_where_it_would_fail(monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)
    with pytest.raises(InputError, match="--precision auto"):
        pick_precision("bfloat16", CPU)


def test_the_best_device_is_chosen_and_a_missing_one_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device().type == "mps"
    with pytest.raises(InputError, match="no cuda device"):
        pick_device("cuda")


@pytest.mark.parametrize("halved", [False, True])
def test_one_step_of_few_rows_is_the_layers_own(halved):
    torch.manual_seed(0)
    layer, (inputs, output, cell) = torch.nn.LSTM(8, 8, batch_first=True), torch.randn(3, 2, 8)
    _, (wanted, _) = layer(inputs[:, None], (output[None], cell[None]))
    with torch.autocast("cpu", enabled=halved):
        found, _, _ = recur(layer, inputs[:, None], output.bfloat16() if halved else output, cell)
    torch.testing.assert_close(found[:, 0].float(), wanted[0], atol=0.02 if halved else 1e-6, rtol=0)
    assert torch.autograd.grad(found.sum(), layer.weight_hh_l0)[0].any()
