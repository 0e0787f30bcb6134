import os
from pathlib import Path

import pytest

import qdgan

pytest_plugins = ["tiny_models"]


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    if not os.environ.get("QDGAN_DATA"):
        pytest.skip("set QDGAN_DATA to the folder of real corpora")
    return Path(os.environ["QDGAN_DATA"])


@pytest.fixture(scope="session")
def texts():
    from qdgan.data.grammar import sentences

    return sentences(400, seed=1)


@pytest.fixture(scope="session")
def text_run(texts, tmp_path_factory):
    """A finished run, to read but not to change."""
    return qdgan.train(texts, tmp_path_factory.mktemp("runs") / "text", hidden=32, epochs=8)


@pytest.fixture(scope="session")
def oracle_data(tmp_path_factory):
    return qdgan.write_oracle(tmp_path_factory.mktemp("data") / "oracle", length=6, vocabulary=40, texts=600)


@pytest.fixture(scope="session")
def oracle_run(oracle_data, tmp_path_factory):
    return qdgan.train(oracle_data, tmp_path_factory.mktemp("runs") / "numbers", method="mle", epochs=5)


@pytest.fixture(params=["lstm", "transformer"])
def tiny(request):
    """Builds an untrained generator of each kind, with weights large enough to have opinions."""
    import torch

    from qdgan.models import Shape, build

    def make(vocabulary=7, end=0, longest=6):
        torch.manual_seed(0)
        generator = build(Shape(request.param, vocabulary, 8, 2, end, longest)).eval()
        torch.nn.init.normal_(generator.output.weight, std=0.5 if request.param == "transformer" else 4)
        torch.nn.init.normal_(generator.output.bias, std=0.5)
        return generator

    return make
