"""The Python examples of the docs run as they are printed."""

import re
import shutil
from pathlib import Path

import pytest

from qdgan import objectives

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run_page(texts, text_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("captions.txt").write_text("\n".join(texts[:200]), encoding="utf-8")
    Path("test.csv").write_text("reply,verdict\na dog,NTA\n")
    shutil.copytree(text_run.path, "runs/mine")

    def run(page):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
        names = {"__name__": "example"}
        exec("\n".join(blocks), names)
        return names

    return run


def test_the_new_objective_trains_and_is_safer_than_mle(run_page, monkeypatch):
    monkeypatch.setitem(objectives.OBJECTIVES, "trimmed", None)  # so that it is removed afterwards
    names = run_page("docs/new-objective.md")
    trimmed, mle = names["sweep"].curves
    assert (trimmed.method, names["trimmed"].settings["trim"]) == ("trimmed", 0.2)
    assert "floor" in trimmed.log[-1]
    assert trimmed.points[-1].scores["entropy"].high < mle.points[-1].scores["entropy"].low


@pytest.mark.parametrize("page", ["README.md", "docs/training.md", "docs/python.md"])
def test_the_examples_generate_texts(run_page, page):
    assert len(run_page(page)["texts"]) == 1000


def test_the_loss_in_a_users_loop_has_a_gradient(run_page):
    assert run_page("docs/methods.md")["logits"].grad.abs().sum() > 0
