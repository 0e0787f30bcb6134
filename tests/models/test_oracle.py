import numpy as np
import pytest
import safetensors.torch
import torch

import qdgan
from qdgan.data.tokens import Tokens
from qdgan.decoding.sampling import sample
from qdgan.models.oracle import build_oracle, random_weights, read_weights


def test_the_published_oracle_gives_its_known_figures(corpora):
    oracle = build_oracle(read_weights(corpora / "oracle" / "seqgan_oracle.safetensors"), 20)
    counting = Tokens(np.arange(1, 21, dtype=np.int32), np.array([20]))
    assert oracle.nll(counting)[0] / 20 == pytest.approx(11.86507, abs=2e-5)
    drawn = sample(oracle, 4000, 1.0, np.random.default_rng(0))
    assert oracle.nll(drawn.tokens).mean() / 20 == pytest.approx(5.75, abs=0.03)


def test_an_oracle_follows_the_equations_of_its_layout():
    w, text = random_weights(11, np.random.default_rng(0)), [4, 0, 10, 2]
    h, c, nll = torch.zeros(32), torch.zeros(32), 0
    for previous, token in zip([0, *text], text, strict=False):
        x = w["embedding"][previous]
        names = "input_gate", "forget_gate", "output_gate", "candidate"
        i, f, o, g = (x @ w[f"{n}.W"] + h @ w[f"{n}.U"] + w[f"{n}.b"] for n in names)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        nll -= (h @ w["output.W"] + w["output.b"]).log_softmax(0)[token].item()
    assert build_oracle(w, 4).nll(Tokens(np.array(text), np.array([4])))[0] == pytest.approx(nll, abs=1e-3)


def test_the_seed_decides_the_data(tmp_path):
    folders = [
        qdgan.write_oracle(tmp_path / name, length=3, vocabulary=9, texts=50, seed=seed)
        for name, seed in [("a", 1), ("b", 1), ("c", 2)]
    ]
    a, b, c = ((folder / "train.txt").read_text() for folder in folders)
    assert a == b != c
    numbers = np.loadtxt(folders[0] / "train.txt", dtype=int)
    assert numbers.shape == (50, 3)
    assert set(numbers.flat) <= set(range(9))


def test_bad_requests_are_refused(tmp_path, oracle_data):
    safetensors.torch.save_file({"embedding": torch.zeros(3, 2)}, tmp_path / "other.safetensors")
    for out, options, message in [
        (oracle_data, {}, "exists already"),
        (tmp_path / "new", {"length": 0}, "length cannot be 0"),
        (tmp_path / "new", {"weights": tmp_path / "other.safetensors"}, "does not hold an oracle"),
        (tmp_path / "new", {"weights": oracle_data / "train.txt"}, "cannot be read as an oracle"),
    ]:
        with pytest.raises(qdgan.InputError, match=message):
            qdgan.write_oracle(out, **options)
    assert not (tmp_path / "new").exists()
