"""From texts and settings to tokens and a generator's shape."""

from dataclasses import dataclass, replace

import numpy as np

from qdgan.config import Settings
from qdgan.data.clipping import clip_corpus
from qdgan.data.corpus import Corpus
from qdgan.data.prompts import Prompting
from qdgan.data.tokenizers import Tokenizer
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError
from qdgan.models import Generator, Shape
from qdgan.models.oracle import build_oracle, read_weights
from qdgan.models.output import aligned
from qdgan.objectives import OBJECTIVES
from qdgan.progress import say
from qdgan.training import defaults
from qdgan.training.limits import check_size

PRETRAINED_VALIDATION = 256  # texts; they cost a third of what training on them would


@dataclass(frozen=True)
class Job:
    """Everything that training needs, with every setting chosen."""

    settings: Settings
    corpus: Corpus
    tokenizer: Tokenizer
    train: Tokens
    valid: Tokens
    shape: Shape
    oracle: Generator | None
    digest: str  # of the texts as they were given


def prepare(
    corpus: Corpus, settings: Settings, tokenizer: Tokenizer | None = None, known: Shape | None = None
) -> Job:
    """`tokenizer` and `known` are those of the run to resume, or of the run or model to start from."""
    digest, corpus = corpus.digest(), clip_corpus(corpus)
    source = None if known is None else known.source
    weights = None if corpus.oracle is None else read_weights(corpus.oracle)
    settings = defaults.vocabulary(settings)
    if weights is not None:
        numbers = Tokenizer.numbers(len(weights["embedding"]))
        if tokenizer is not None and tokenizer.to_json() != numbers.to_json():
            raise InputError(
                f"The run in --init, or the model, lacks the tokens of {corpus.oracle}. Choose another."
            )
        tokenizer = numbers
    elif settings.keep == "nll-oracle":
        raise InputError(
            "keep cannot be 'nll-oracle' without an oracle. Train on `qdgan data oracle`'s folder."
        )
    elif tokenizer is None:
        tokenizer = Tokenizer.learn(settings.tokenizer, corpus.train, settings.vocabulary)
    elif tokenizer.end is None:
        raise InputError("The run in --init was trained on an oracle's numbers. Choose one trained on text.")

    encode = Prompting(tokenizer, settings).texts
    train = encode(corpus.train, corpus.verdicts.get("train", ()))
    valid = encode(corpus.valid, corpus.verdicts.get("valid", ()))
    if source is not None:
        settings = defaults.window(settings, train, source)
        attach, longest = Prompting(tokenizer, settings).attach, settings.max_length + 1
        train, valid = (
            attach(
                _cut(texts, settings, name), corpus.prompts.get(part, ()), corpus.verdicts.get(part, ()), name
            )
            for texts, part, name in ((train, "train", "training"), (valid, "valid", "validation"))
        )
        valid = valid.take(np.linspace(0, len(valid) - 1, min(len(valid), PRETRAINED_VALIDATION)).astype(int))
    elif weights is None:
        settings = defaults.max_length(settings, train)
        train, valid = _cut(train, settings, "training"), _cut(valid, settings, "validation")
        # Room to run past the longest training text, and to continue a prompt as long as that.
        longest = 2 * int(train.lengths.max())
    else:
        longest = int(train.lengths.max())
        settings = settings.fill(max_length=longest)
        if settings.max_length != longest:
            raise InputError("An oracle's texts cannot be cut. Leave out --max-length.")
        if {*train.lengths, *valid.lengths} != {longest}:
            raise InputError(
                f"The texts beside {corpus.oracle} differ in length. Run `qdgan data oracle` again."
            )
    if unknown := np.count_nonzero(train.ids == tokenizer.unknown):
        remedy = "BART's and GPT-2's tokenizers keep" if source else "The default tokenizer keeps"
        say(f"{unknown:,} uses of rare words became <unk>. {remedy} every word.")

    settings = defaults.training(settings, train, tokenizer.size, weights is not None, source)
    outputs = aligned(tokenizer.size) if weights is None else tokenizer.size
    shape = Shape(settings.model, outputs, settings.hidden, settings.layers, tokenizer.end, longest)
    shape = OBJECTIVES[settings.method].generator_shape(shape, settings)
    if known is not None:  # any method can train LeakGAN's generator
        shape = replace(shape, vocabulary=known.vocabulary, leak=known.leak or shape.leak, source=source)
    check_size(settings, shape, train)
    oracle = None if weights is None else build_oracle(weights, longest)
    return Job(settings, corpus, tokenizer, train, valid, shape, oracle, digest)


def _cut(tokens: Tokens, settings: Settings, part: str) -> Tokens:
    limit = settings.max_length + 1  # the end token is not the user's to count
    if count := np.count_nonzero(tokens.lengths > limit):
        say(f"Cut {count:,} {part} texts after {settings.max_length:,} tokens. --max-length sets that limit.")
    return tokens.cut(limit)
