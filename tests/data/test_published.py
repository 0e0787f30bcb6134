"""The π paper's corpora, from sources written here."""

import gzip
import json
from dataclasses import replace
from itertools import product

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.data import coco, news
from qdgan.data.corpus import read_corpus

THINGS = "dog", "kite", "bus", "cake", "lamp"
CAPTIONS = [f"A {a} near a {b}, under a {c}." for a, b, c in product(THINGS, repeat=3)]
SENTENCES = [f"The {a} and the {b} met the {c}{' again' * 11}." for a, b, c in product(THINGS, repeat=3)]


def captions_file(path, captions):
    annotations = [{"image_id": n // 5, "id": n, "caption": text} for n, text in enumerate(captions)]
    content = json.dumps({"info": {}, "images": [], "annotations": annotations}).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def lines_file(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def everything(summary):
    return sorted(text for texts in summary.parts.values() for text in texts)


def test_tokens():
    caption = " A man’s close-up isn't 3.5 ft,at 10 o'clock.\n"
    assert coco.tokenized(caption) == "a man 's close-up is n't 3.5 ft , at 10 o'clock ."
    assert news.tokenized("We're 1,600 (<unk>),' Zoe\u0308 said") == "We ' re 1 , 600 ( <unk> ),' Zoë said"


def test_coco_drops_rare_words_long_captions_and_copies(tmp_path):
    kept = [*CAPTIONS, "dog " * 32, *(f"An emu near a {thing}" for thing in THINGS[:3])]
    faulty = ["dog " * 33, "a yak", "a yak near a dog", " ", CAPTIONS[0].upper()]
    summary = qdgan.prepare_coco(captions_file(tmp_path / "c.json", kept + faulty), tmp_path, min_count=3)
    assert everything(summary) == sorted(map(coco.tokenized, kept))
    assert summary.dropped == {"a rare word": 2, "over 32 tokens": 1, "empty": 1, "a copy of another": 1}
    assert summary.read == len(kept + faulty)
    corpus = read_corpus(tmp_path)
    assert [corpus.train, corpus.valid, corpus.test] == list(summary.parts.values())
    assert list(map(len, summary.parts.values())) == [113, 8, 8]  # as 75 to 5 to 5


def test_a_file_several_and_a_folder_give_the_same_parts_and_the_seed_others(tmp_path):
    folder = tmp_path / "coco" / "annotations"
    several = [
        captions_file(folder / "captions_val2014.json.gz", CAPTIONS[50:]),
        captions_file(folder / "captions_train2014.json", CAPTIONS[:50]),
    ]
    (folder / "instances_train2014.json").write_text('{"annotations": [{"bbox": []}]}')
    one = captions_file(tmp_path / "all.json", CAPTIONS)
    expected = qdgan.prepare_coco(one, tmp_path / "one")
    for number, source in enumerate([several, folder, folder.parent]):
        assert qdgan.prepare_coco(source, tmp_path / str(number)) == expected
    other = qdgan.prepare_coco(one, tmp_path / "seed", seed=1)
    assert other.parts["test"] != expected.parts["test"]
    assert everything(other) == everything(expected)


def test_news_keeps_20_to_40_tokens_with_at_most_three_rare_ones(tmp_path):
    tail = " again" * 17
    kept = [*SENTENCES, "met " * 40]
    faulty = ["met " * 19, "met " * 41, f"Di Ed Flo Gus{tail}", f"Hal Ivy Jo{tail}"]
    source = lines_file(tmp_path / "news.en", [*kept, f"Al Bo Cy{tail}", *faulty])
    summary = qdgan.prepare_news(source, tmp_path / "out", min_count=2)
    assert everything(summary) == sorted([*map(news.tokenized, kept), f"<unk> <unk> <unk>{tail}"])
    assert summary.dropped == {"not 20 to 40 tokens": 2, "over 3 rare words": 1, "a copy of another": 1}


@pytest.mark.parametrize(("source", "threshold"), [(100, 40), (500, 10)])
def test_the_threshold_shrinks_with_the_source_and_a_surplus_is_sampled(
    tmp_path, monkeypatch, source, threshold
):
    monkeypatch.setattr(news, "PAPER", replace(news.PAPER, source=source, min_count=40, sizes=(60, 20, 10)))
    summary = qdgan.prepare_news(lines_file(tmp_path / "news.en", SENTENCES), tmp_path / "out")
    assert (summary.min_count, summary.dropped) == (threshold, {"not sampled": 35})
    assert list(map(len, summary.parts.values())) == [60, 20, 10]
    assert len(set(everything(summary))) == 90


def test_the_commands_print_the_counts_and_never_overwrite(tmp_path):
    sources = {
        "coco": [captions_file(tmp_path / f"{n}.json", CAPTIONS[n:]) for n in (0, 120)],
        "news": [lines_file(tmp_path / f"{n}.en", SENTENCES[n:]) for n in (0, 120)],
    }
    for name, files in sources.items():
        command = ["data", "prepare", name, *map(str, files), "--out", str(tmp_path / name), "--seed", "3"]
        first, second = (CliRunner().invoke(main, command) for _ in range(2))
        assert " ".join(first.stdout.split()).startswith("read 130 dropped: a copy of another 5 train 11")
        assert "each part is smaller" in first.stderr
        assert (second.exit_code, "exists already" in second.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", '{"annotations": [\n{"capt', "line 2: this is not JSON"),
        ("c.json", '{"images": []}', 'no list of "annotations"'),
        ("c.json", '{"annotations": [{"bbox": []}]}', 'annotation 1 has no "caption"'),
        ("c.json", '{"annotations": [{"caption": "a"}, {"caption": "A"}]}', "only 1 usable texts; 1 dropped"),
        ("c.zip", "", "Unpack it"),
        (".", None, "no file named captions_"),
    ],
)
def test_bad_captions(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(qdgan.InputError, match=message):
        qdgan.prepare_coco(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()
