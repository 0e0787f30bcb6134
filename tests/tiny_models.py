"""Fixtures: small pretrained models, and runs that reply to prompts."""

import csv
import random

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import qdgan

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
THINGS = ["cake", "soup", "tea", "bike", "lamp", "book", "coat", "plant", "phone", "map"]
PEOPLE = ["aunt", "boss", "friend", "neighbour", "cousin", "tutor"]
DEEDS = {"stole": "YTA", "broke": "YTA", "bought": "NTA", "mended": "NTA", "shared": "NTA", "fought": "ESH"}
FILLERS = ["today", "again", "at", "home", "quickly", "sadly"]
WORDS = [
    *SPECIAL,
    *THINGS,
    *PEOPLE,
    *DEEDS,
    *FILLERS,
    "I",
    "my",
    "you",
    "the",
    "your",
    "NTA",
    "YTA",
    "ESH",
    ".",
    "\n",
]
WINDOW = 40


def save_tokenizer(folder, template):
    words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(" ", "removed"), pre_tokenizers.Punctuation()]
    )
    words.decoder = decoders.WordPiece(cleanup=True)
    words.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 0), ("</s>", 2)])
    names = dict(
        zip(["bos_token", "pad_token", "eos_token", "unk_token", "mask_token"], SPECIAL, strict=True)
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, model_max_length=WINDOW, **names
    ).save_pretrained(folder)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Small untrained models, by kind."""
    torch.manual_seed(0)
    size = {"vocab_size": len(WORDS), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    decoder = size | {
        "hidden_size": 32,
        "initializer_range": 0.2,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": WINDOW,
    }
    bart = {
        f"{side}_{key}": value
        for side in ("encoder", "decoder")
        for key, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 64}.items()
    }
    # Like the real T5, this one has more rows than tokens.
    t5 = size | {"vocab_size": len(WORDS) + 4, "decoder_start_token_id": 1}
    built = {
        "bart": transformers.BartForConditionalGeneration(
            transformers.BartConfig(
                d_model=32, scale_embedding=True, init_std=0.1, max_position_embeddings=WINDOW, **bart, **size
            )
        ),
        "t5": transformers.T5ForConditionalGeneration(
            transformers.T5Config(d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4, **t5)
        ),
        "gpt2": transformers.GPT2LMHeadModel(transformers.GPT2Config(**decoder)),
        "llama": transformers.LlamaForCausalLM(
            transformers.LlamaConfig(intermediate_size=64, num_key_value_heads=2, **decoder)
        ),
        "sentiment": transformers.BertForSequenceClassification(
            transformers.BertConfig(intermediate_size=32, **decoder)
        ),
    }
    root = tmp_path_factory.mktemp("models")
    templates = {"t5": "$A </s>", "gpt2": "$A", "llama": "<s> $A"}
    for kind, model in built.items():
        model.save_pretrained(root / kind)
        save_tokenizer(root / kind, templates.get(kind, "<s> $A </s>"))
    return {kind: str(root / kind) for kind in built}


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A file in which each reply follows from its post."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("data") / "table.csv"
    rows = {}
    while len(rows) < 1200:
        deed, person, thing = rng.choice(list(DEEDS)), rng.choice(PEOPLE), rng.choice(THINGS)
        post = " ".join(["I", deed, "my", person, thing, *rng.choices(FILLERS, k=rng.randrange(5))])
        rows[post] = [post, f"{DEEDS[deed]}. you {deed} the {thing}", DEEDS[deed]]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["post", "comment", "label"], *rows.values()])
    return path


@pytest.fixture(scope="session")
def columns():
    return {"prompt_column": "post", "reply_column": "comment", "verdict_column": "label"}


@pytest.fixture(scope="session")
def trained(folders, table, columns, tmp_path_factory):
    """A run of each kind, half trained, so that its replies vary. To read but not to change."""
    root = tmp_path_factory.mktemp("runs")
    options = {"method": "mle", "epochs": 1, "epoch_steps": 25, "max_length": 12, "precision": "float32"}

    def run(kind):
        if not (root / kind).exists():
            qdgan.train(table, root / kind, model=folders[kind], learning_rate=0.01, **options, **columns)
        return qdgan.load(root / kind, precision="float32")

    return run
