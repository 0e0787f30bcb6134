import pytest
from faulty_objectives import Cued

from qdgan.objectives import OBJECTIVES

TINY = """
[train]
hidden = 8
epochs = 1
tokenizer = "whitespace"
[sweep]
temperatures = [0.6, 1.0]
metrics = ["bleu-2", "self-bleu-2", "nll-test", "novelty", "length"]
"""


@pytest.fixture
def write(tmp_path, texts):
    """Writes an experiment on a few texts, from its top-level lines and its systems."""
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")

    def write(lines, rest=TINY):
        (tmp_path / "grid.toml").write_text(f'data = "texts.txt"\n{lines}\n{rest}', encoding="utf-8")
        return tmp_path / "grid.toml"

    return write


@pytest.fixture
def fuse(tmp_path, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "cued", Cued)
    return tmp_path / "fuse"


@pytest.fixture
def no_charts(monkeypatch):
    """They take most of a tiny experiment's time."""
    monkeypatch.setattr("qdgan.report.experiment.write_figures", lambda *_: None)
    monkeypatch.setattr("qdgan.report.experiment.render_page", lambda *_: "")
