"""A run and a study in format 1, which every later version must open. Never write them again: add others.

The ratings are simulated.
"""

import json
import shutil
from pathlib import Path

import pytest

import qdgan
from qdgan.study.store import Study


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored", tmp_path / "stored")


def test_the_run_gives_the_likelihood_that_it_logged(stored):
    run = qdgan.load(stored / "run-1", "cpu")
    valid = run.tokenizer.encode(run.held_out.valid)
    logged = run.folder.read_log()[-1]["valid-nll"]
    assert run.generator.nll(valid).sum() / len(valid.ids) == pytest.approx(logged, abs=1e-5)
    assert run.generate(1, top_k=1) == ["The small boat turns home."]


def test_the_run_knows_its_training_texts(stored):
    run = qdgan.load(stored / "run-1")
    trained = set((stored / "texts.txt").read_text(encoding="utf-8").splitlines())
    trained -= {*run.held_out.valid, *run.held_out.test}
    assert trained & set(run.generate(30, seed=0))
    assert not trained & set(run.generate(30, seed=0, novel=True))


def test_the_run_resumes_and_starts_another(stored):
    texts, path = stored / "texts.txt", stored / "run-1"
    description = json.loads((path / "run.json").read_text())
    description["finished"], description["settings"]["epochs"] = False, 13  # as if stopped an epoch early
    (path / "run.json").write_text(json.dumps(description))
    *_, before, resumed = qdgan.train(texts, path, resume=True).folder.read_log()
    (further,) = qdgan.train(texts, stored / "next", init=path, method="mle", epochs=1).folder.read_log()
    assert resumed["epoch"] == 13
    for entry in (resumed, further):
        assert entry["valid-nll"] == pytest.approx(before["valid-nll"], abs=0.15)


def test_the_study_keeps_its_ratings_and_each_raters_order(stored):
    study = Study(stored / "study-1")
    study.set_up([stored / "run-1"], {"n": 3})
    assert (study.pages("simulated a"), study.systems("simulated a", 0)) == ([1, 2, 0], ["run-1", "real"])
    assert study.design.texts["real"][0] == "The red fox is late."
    means = qdgan.study_results(study.folder).means
    assert [(mean.system, mean.value) for mean in means] == [("real", 3.5), ("run-1", 1.5)]
    study.rate("simulated c", 0, 0, 5)
    assert len(study.ratings()) == 13
