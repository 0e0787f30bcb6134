import subprocess
import sys

import pytest
import torch

from qdgan.training.optimizer import AdamW


def test_it_takes_the_steps_of_torchs_class():
    torch.manual_seed(0)
    ours = [torch.randn(size, requires_grad=True) for size in (3, 5)]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    optimizer, reference = AdamW(ours, 0.1), torch.optim.AdamW(theirs, 0.01, weight_decay=0.1, fused=True)
    for step in range(5):
        for weights in (ours, theirs):  # the second weight gets a gradient only now and then
            sum(weight.sin().sum() for weight in weights[: 1 + step % 2]).backward()
        optimizer.step(0.01)
        reference.step()
        reference.zero_grad()
    assert all(map(torch.equal, ours, theirs, strict=True))


def test_the_state_of_another_network_is_refused():
    state = {"exp_avg": torch.zeros(2), "exp_avg_sq": torch.zeros(2), "step": torch.ones(())}
    with pytest.raises(ValueError, match="another network"):
        AdamW([torch.zeros(3, requires_grad=True)], 0).restore({0: state})


def test_training_does_not_load_torchs_compiler(tmp_path):
    program = """
import sys, qdgan
texts = [f"text {number}" for number in range(50)]
qdgan.train(texts, sys.argv[1], epochs=1, hidden=8, device="cpu").generate(1)
print(*{"torch._dynamo", "sympy"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "run"], capture_output=True, check=True)
    assert done.stdout.split() == []
