import pytest
import safetensors.torch

import qdgan


@pytest.fixture
def outcome():
    """All that a run learnt: its kept weights, its last state, and its log but for the times."""

    def of(path):
        tensors = [safetensors.torch.load_file(path / f"{name}.safetensors") for name in ("weights", "state")]
        log = [entry | {"seconds": 0} for entry in qdgan.load(path).folder.read_log()]
        return [{name: tensor.tolist() for name, tensor in part.items()} for part in tensors], log

    return of
