import json
import shutil

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.runs.folder import FILES


def test_the_same_seed_gives_the_same_texts_wherever_the_run_is(text_run, tmp_path):
    moved = qdgan.load(shutil.copytree(text_run.path, tmp_path / "elsewhere"))
    assert moved.name == "elsewhere"
    assert moved.generate(30, seed=1) == text_run.generate(30, seed=1) != text_run.generate(30, seed=2)
    assert text_run.generate() != text_run.generate()


def test_a_cold_run_repeats_itself_and_a_hot_one_writes_only_known_characters(text_run, texts):
    assert len(set(text_run.generate(20, temperature=1e-4))) == 1
    hot = text_run.generate(500, temperature=50, seed=0)
    assert all(hot)
    assert set("".join(hot)) <= set("".join(texts))


def test_texts_that_reach_the_limit_are_counted(text_run, capsys):
    text_run.generate(50, temperature=50, seed=0)
    assert "of the texts at the limit" in capsys.readouterr().err


def test_prompts_are_continued_as_typed(text_run):
    prompts = ["The baker", "", "Ünseen 猫"]
    written = text_run.generate(prompt=prompts, seed=0)
    assert all(text.startswith(p) and text for text, p in zip(written, prompts, strict=True))
    written = text_run.generate(50, prompt="The baker", temperature=0.5, seed=0)
    assert all(text.startswith("The baker") for text in written)
    assert any(text.startswith("The baker ") for text in written)  # the space after a prompt survives


@pytest.mark.parametrize(("dial", "value"), [("top-k", 5), ("top-p", 0.8), ("beams", 2), ("accept", 0.5)])
def test_each_dial_combines_with_the_other_options(text_run, texts, dial, value):
    options = {"temperature": 1.2, "prompt": "The", "seed": 1, "novel": True}
    written = text_run.generate(20, **options, **{dial.replace("-", "_"): value})
    assert written != text_run.generate(20, **options)
    assert len(set(written) - set(texts)) == 20
    assert all(text.startswith("The") for text in written)
    line = f"-n 20 --temperature 1.2 --prompt The --seed 1 --novel --{dial} {value}"
    assert (
        CliRunner().invoke(main, ["generate", str(text_run.path), *line.split()]).stdout.splitlines()
        == written
    )


def test_an_oracle_run_writes_numbers_of_one_length(oracle_run):
    written = [text.split() for text in oracle_run.generate(50, prompt="3 1", seed=0)]
    assert {(*numbers[:2], len(numbers)) for numbers in written} == {("3", "1", 6)}


def test_novel_texts_are_neither_repeats_nor_copies(tmp_path):
    pairs = [f"{a} {b}" for a in "abcde" for b in "vwxyz"]
    run = qdgan.train(pairs[::2] * 20, tmp_path, tokenizer="whitespace", hidden=8, epochs=3)
    assert set(run.generate(8, seed=0)) & set(pairs[::2])
    novel = run.generate(8, seed=0, novel=True)
    assert len(set(novel) - set(pairs[::2])) == 8
    with pytest.raises(qdgan.InputError, match="raise --temperature"):
        run.generate(50, temperature=0.01, novel=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": 0}, "temperature cannot be 0"),
        ({"temperature": -1}, "temperature cannot be -1"),
        ({"temperature": float("nan")}, "temperature cannot be nan"),
        ({"top_k": 0}, "top-k cannot be 0"),
        ({"top_k": 2.5}, "top-k cannot be 2.5"),
        ({"top_p": 90}, "top-p cannot be 90"),
        ({"beams": 33}, "beams cannot be 33: it should be less than or equal to 32"),
        ({"accept": 0}, "accept cannot be 0: it should be greater than or equal to 0.01"),
        ({"top_k": 1, "novel": True}, "leave out --top-k"),
        ({"n": 0}, "n cannot be 0"),
        ({"prompt": "word " * 500}, "Shorten it"),
        ({"prompt": ["a", "b"], "n": 3}, "Leave out n"),
    ],
)
def test_bad_requests_are_refused(text_run, options, message):
    with pytest.raises(qdgan.InputError, match=message):
        text_run.generate(**options)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "overwritten": lambda path: path.write_bytes((old := path.read_bytes())[:-99] + b"\1" * 4 + old[-95:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "name", [name for name in FILES if name not in ("mle-start", "verdicts.safetensors")]
)
def test_damage_is_named(oracle_run, oracle_data, tmp_path, name, damage):
    run = shutil.copytree(oracle_run.path, tmp_path / "run")
    if name == "state.safetensors":  # only resuming reads it
        description = json.loads((run / "run.json").read_text())
        (run / "run.json").write_text(json.dumps(description | {"finished": False}))
    DAMAGE[damage](run / name)
    if (name, damage) == ("state.safetensors", "deleted"):
        assert qdgan.train(oracle_data, run, resume=True).generate(seed=0) == oracle_run.generate(seed=0)
        return
    with pytest.raises(qdgan.InputError, match=name):
        qdgan.sweep(qdgan.train(oracle_data, run, resume=True), tmp_path, temperatures=[1])


def test_other_folders_and_newer_formats_are_refused(text_run, tmp_path):
    with pytest.raises(qdgan.InputError, match="is not a run"):
        qdgan.load(tmp_path)
    (tmp_path / "run.json").write_text('{"format": 2}')
    with pytest.raises(qdgan.InputError, match="Upgrade qdgan"):
        qdgan.load(tmp_path)
