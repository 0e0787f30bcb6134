import tracemalloc
from pathlib import Path

import pytest

import qdgan
from qdgan.data.clipping import MOST_CHARACTERS, clip_prompt
from qdgan.data.tokenizers import Tokenizer
from qdgan.training.learner import Learner

RUN = Path(__file__).parent.parent / "stored" / "run-1"
QUICK = {"method": "mle", "epochs": 1, "batch_size": 8}


@pytest.fixture
def batches(monkeypatch):
    """The tokens of each batch that is learnt from."""
    learn, seen = Learner.learn, []
    monkeypatch.setattr(Learner, "learn", lambda *args: (seen.append(args[1].tokens), learn(*args)))
    return seen


def test_an_enormous_text_is_never_tokenized_whole_and_widens_one_batch(
    texts, tmp_path, monkeypatch, batches
):
    for part, own in {"train": texts[:150], "valid": texts[:9], "test": texts[:9]}.items():
        (tmp_path / f"{part}.txt").write_text("\n".join([*own, "word " * 400_000]))
    encode, longest = Tokenizer.encode, []
    monkeypatch.setattr(
        Tokenizer, "encode", lambda t, own: longest.append(max(map(len, own))) or encode(t, own)
    )
    run = qdgan.train(tmp_path, tmp_path / "run", hidden=4, tokenizer="whitespace", **QUICK)
    assert max(longest) == max(map(len, run.held_out.test)) == MOST_CHARACTERS
    *usual, widest = sorted(batch.size(1) for batch in batches)
    assert (max(usual) < 40, widest) == (True, 129)
    assert qdgan.train(tmp_path, run.path, resume=True).description.finished  # it is still the same data


def test_an_enormous_prompt_keeps_its_ends_or_is_refused():
    prompt = f"start {'x' * 10**6} end?"
    clipped = clip_prompt(prompt)
    assert (clipped[:6], clipped[-5:], len(clipped)) == ("start ", " end?", MOST_CHARACTERS)
    with pytest.raises(qdgan.InputError, match="Prompt 2 has 1,000,011 characters"):
        qdgan.load(RUN).generate(prompt=["The", prompt])


def test_short_epochs_after_init_take_other_batches(texts, tmp_path, batches):
    options = QUICK | {"epoch_steps": 2, "tokenizer": "whitespace", "hidden": 4}
    for name, init in (("a", None), ("b", "a"), ("c", "b"), ("again", "a")):
        qdgan.train(texts, tmp_path / name, init=init and tmp_path / init, **options)
    first, second, third, again = (str(batch.tolist()) for batch in batches[::2])
    assert len({first, second, third}) == 3
    assert again == second


def test_a_stream_of_texts_holds_few_at_once():
    run = qdgan.load(RUN)
    run.generate()  # whatever is loaded on first use
    tracemalloc.start()
    try:
        chunks = run.stream(100_000_000)
        assert sum(len(next(chunks)) for _ in range(2)) > 1000
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": 4096, "layers": 48}, "the limit is 500,000,000"),
        ({"hidden": 512, "batch_size": 65_536}, "0.1 GB are free. Lower --batch-size"),
        ({"max_length": 2049}, "max-length cannot be 2049"),
        ({"vocabulary": 200_001}, "vocabulary cannot be 200001"),
    ],
)
def test_a_run_past_a_limit_is_refused_before_it_takes_memory(texts, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr("qdgan.hardware.free_memory", lambda device: 10**8)
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.train(texts, tmp_path / "run", method="mle", **options)
    assert not (tmp_path / "run").exists()


def test_an_oracle_too_large_to_read_is_refused(tmp_path):
    with pytest.raises(qdgan.InputError, match="Lower --texts or --length"):
        qdgan.write_oracle(tmp_path, texts=10**6, length=101)
