"""The metrics that use a model: on tiny ones built here, and once on the real defaults."""

import random
import shutil
import socket
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from qdgan import InputError, References, measure, score, sweep
from qdgan.data.files import read_texts
from qdgan.metrics.frechet import frechet
from qdgan.metrics.pretrained import Pretrained

WORDS = ["[UNK]", "[CLS]", "[END]", "a", "b", "c", "the", "cat", "sat"]
WINDOW = 16


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Folders by metric."""
    torch.manual_seed(0)
    sizes = {"vocab_size": len(WORDS), "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"max_position_embeddings": WINDOW, "initializer_range": 0.3}
    built = {
        "bert": transformers.BertForMaskedLM(transformers.BertConfig(intermediate_size=32, **sizes)),
        "gpt": transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=2, eos_token_id=2, **sizes)),
    }
    root = tmp_path_factory.mktemp("models")
    for name, model in built.items():
        words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        if name == "bert":
            words.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 1)])
        model.save_pretrained(root / name)
        fast = transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, unk_token="[UNK]", eos_token="[END]"
        )
        fast.save_pretrained(root / name)
    return {"fbd": root / "bert", "wmd": root / "bert", "mauve": root / "gpt", "lm-score": root / "gpt"}


@pytest.mark.parametrize(("metric", "pooling", "place"), [("fbd", "first", 0), ("mauve", "last", -1)])
def test_batches_give_each_text_the_features_that_it_has_alone(metric, pooling, place, tiny, random_texts):
    model, texts = Pretrained(str(tiny[metric])), [text for text in random_texts(0, 40, longest=30) if text]
    with torch.no_grad():
        rows = [
            model.tokenizer(text, return_tensors="pt").input_ids[:, :WINDOW].to(model.device)
            for text in texts
        ]
        alone = [model.model(row).last_hidden_state[0, place].cpu() for row in rows]
    np.testing.assert_allclose(model.features(texts, pooling, ""), torch.stack(alone), atol=1e-4)


def test_lm_score_equals_the_models_own_loss(tiny):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny["lm-score"])

    def nats(ids):
        return model(torch.tensor([ids]), labels=torch.tensor([ids])).loss.item() * (len(ids) - 1)

    long = [2, *[3, 4] * 10, 2]  # past the window, so it is read in two parts
    sums = np.array([nats([2, 6, 7, 2]), nats([2, 2]), nats(long[:WINDOW]) + nats(long[WINDOW - 1 :])])
    estimate = measure(["the cat", "", "a b " * 10], metrics=["lm-score"], models=tiny)["lm-score"]
    assert estimate.per_text == pytest.approx(sums / [3, 1, 21], rel=1e-5)
    assert estimate.value == pytest.approx(sums.sum() / 25, rel=1e-5)


def test_wmd_uses_the_models_embeddings(tiny):
    table = transformers.AutoModel.from_pretrained(tiny["wmd"]).get_input_embeddings().weight
    cat, sat = torch.nn.functional.normalize(table[7:9])
    each = measure(["Cat", "dog"], ["sat dog", "cat"], ["wmd"], models=tiny)["wmd"].per_text
    assert each == pytest.approx([torch.dist(cat, sat).item(), 2], rel=1e-5)


def test_order_changes_no_digit(tiny, random_texts):
    pairs = list(zip(random_texts(1, 80), [*random_texts(2, 79), "\ud800"], strict=True))
    expected = score(*zip(*pairs, strict=True), tiny.keys(), models=tiny)
    random.Random(0).shuffle(pairs)
    assert score(*zip(*pairs, strict=True), tiny.keys(), models=tiny) == expected
    assert all(found.low <= found.value <= found.high < np.inf for found in expected.values())


def test_the_references_features_are_computed_once(tiny, random_texts, monkeypatch):
    sizes, features = [], Pretrained.features
    monkeypatch.setattr(Pretrained, "features", lambda *a: sizes.append(len(a[1])) or features(*a))
    prepared = References(random_texts(0, 30))
    for seed in (1, 2, 3):
        score(random_texts(seed, 20), prepared, ["fbd", "mauve"], models=tiny)
    assert sorted(sizes) == [20] * 6 + [30] * 2


def test_a_sweep_loads_each_model_once(tiny, text_run, tmp_path, monkeypatch):
    loaded, load = [], Pretrained.__init__
    monkeypatch.setattr(Pretrained, "__init__", lambda *a, **k: loaded.append(a[1]) or load(*a, **k))
    twin = shutil.copytree(text_run.path, tmp_path / "twin")
    sweep([text_run, twin], tmp_path, temperatures=[0.8, 1], metrics=list(tiny), models=tiny, n=10)
    assert sorted(loaded) == sorted(map(str, tiny.values()))


def test_a_model_of_the_wrong_kind_is_refused(tiny):
    with pytest.raises(InputError, match="encoder like BERT"):
        score(["a", "b"], ["a", "c"], ["fbd"], models={"fbd": tiny["mauve"]})
    with pytest.raises(InputError, match="left to right"):
        score(["a"], metrics=["lm-score"], models={"lm-score": tiny["fbd"]})


@pytest.mark.parametrize("fault", ["pickled", "cut short", "no tokenizer"])
def test_a_faulty_folder_is_refused(fault, tiny, tmp_path):
    folder = shutil.copytree(tiny["fbd"], tmp_path / "model")
    weights = folder / "model.safetensors"
    if fault == "pickled":
        torch.save(transformers.AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
        weights.unlink()
    elif fault == "cut short":
        weights.write_bytes(weights.read_bytes()[:5000])
    else:
        for path in folder.glob("tokenizer*"):
            path.unlink()
    with pytest.raises(InputError, match=r"safetensors weights|has no tokenizer"):
        score(["a", "b"], ["a", "c"], ["fbd"], models={"fbd": folder})


def test_a_cached_model_loads_at_once_without_a_network(tiny, monkeypatch, tmp_path):
    cached, revision, waits = tmp_path / "models--someone--bert", "0" * 40, []
    shutil.copytree(tiny["fbd"], cached / "snapshots" / revision)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(revision)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("socket.getaddrinfo", Mock(side_effect=socket.gaierror))
    monkeypatch.setattr("time.sleep", waits.append)
    by_name, by_folder = (
        score(["a", "b"], ["a", "c"], ["fbd"], models={"fbd": model})["fbd"].value
        for model in ("someone/bert", tiny["fbd"])
    )
    assert (by_name, waits) == (by_folder, [])


def test_a_model_that_cannot_be_downloaded_gets_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(
        InputError, match=r"'someone/absent' cannot be loaded.*connection.*--model METRIC=FOLDER"
    ):
        score(["a", "b"], ["a", "c"], ["fbd"], models={"fbd": "someone/absent"})


def test_the_default_models_on_real_texts(corpora):
    captions, news = (read_texts(corpora / name / "test.txt") for name in ("coco", "news"))
    references = References(captions[:10])
    alike, unlike = (score(texts, references, ["fbd", "wmd"]) for texts in (captions[10:20], news[:10]))
    for name in alike:
        assert 0 < alike[name].value < unlike[name].value < np.inf

    exact = Pretrained("google-bert/bert-base-uncased")
    expected, _ = frechet(*(exact.features(texts, "first", "") for texts in (captions[10:20], captions[:10])))
    assert alike["fbd"].value == pytest.approx(expected, rel=0.01)

    backwards = [" ".join(text.split()[::-1]) for text in news[:10]]
    each = measure(news[:10] + backwards, metrics=["lm-score"])["lm-score"].per_text
    assert (each[:10] < each[10:]).all()
