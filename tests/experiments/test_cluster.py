"""Ray, on a real cluster of two nodes on the loopback address."""

import os
import secrets
import socket
from pathlib import Path

import pytest
from faulty_objectives import Witness

import qdgan
from qdgan.objectives import OBJECTIVES


@pytest.fixture(scope="module")
def address():
    """Machine 1 has a GPU as far as Ray knows, and machine 0 has none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray to the loopback address
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent), prepend=os.pathsep)
        cluster = pytest.importorskip("ray.cluster_utils").Cluster()
        try:
            for machine in range(2):
                cluster.add_node(num_gpus=machine, labels={"machine": str(machine)}, include_dashboard=False)
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster.address
        finally:
            cluster.shutdown()


@pytest.fixture(autouse=True)
def witness(monkeypatch, no_charts):
    monkeypatch.setitem(OBJECTIVES, "witness", Witness)


def test_cells_travel_and_outlive_a_killed_worker(address, write, tmp_path, fuse):
    file = write(f"[systems.cued]\nfuse = '{fuse}'\n[systems.pi]\ninit = 'cued'\n[systems.witness]")
    fuse.write_text("kill")
    afar = qdgan.experiment(file, tmp_path / "afar", ray=address, overrides={"device": "cpu"})
    assert (afar.failed, fuse.exists()) == ({}, False)
    here = qdgan.experiment(file, tmp_path / "here", only=["pi"])
    ours, theirs = (own.findings.trials[1].curves["temperature"][0].scores for own in (afar, here))
    assert ours["nll-test"].value == pytest.approx(theirs["nll-test"].value, rel=1e-3)
    run = qdgan.load(tmp_path / "afar" / "runs" / afar.findings.trials[1].run)
    assert len(run.generate(3)) == 3
    assert str(tmp_path) not in run.settings["init"]  # the worker had a copy of its own
    assert afar.findings.trials[2].log[0]["gpus"] == 0


def test_a_cell_gets_the_gpu(address, write, tmp_path):
    file = write("[systems.witness]\nepochs = 1\nhidden = 8", "")
    file.write_text(file.read_text() + "[sweep]\ntemperatures = [1]")
    (entry,) = qdgan.experiment(file, tmp_path / "out", ray=address).findings.trials[0].log
    assert (entry["gpus"], entry["machine"]) == (1, 1)


def test_a_wrong_address_is_refused_at_once(address, write, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for wrong in (f"127.0.0.1:{deaf.getsockname()[1]}", "no-port"):
            with pytest.raises(qdgan.InputError, match=f"cannot be reached at {wrong}"):
                qdgan.experiment(write("[systems.mle]"), tmp_path / "out", ray=wrong)
