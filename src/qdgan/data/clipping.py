"""An enormous text is shortened before it is tokenized, which would take minutes and gigabytes."""

from dataclasses import replace

from qdgan.data.corpus import Corpus
from qdgan.progress import say

MOST_CHARACTERS = 100_000  # more than the longest text in tokens can spell


def clip_prompt(prompt: str) -> str:
    """It loses its middle, as it will in a model's window."""
    half = MOST_CHARACTERS // 2
    return prompt if len(prompt) <= MOST_CHARACTERS else prompt[:half] + prompt[-half:]


def clip_corpus(corpus: Corpus) -> Corpus:
    parts = corpus.train, corpus.valid, corpus.test
    count = sum(len(text) > MOST_CHARACTERS for part in (*parts, *corpus.prompts.values()) for text in part)
    if not count:
        return corpus
    say(f"{corpus.name}: shortened {count:,} enormous texts to {MOST_CHARACTERS:,} characters.")
    train, valid, test = ([text[:MOST_CHARACTERS] for text in part] for part in parts)
    prompts = {part: list(map(clip_prompt, own)) for part, own in corpus.prompts.items()}
    return replace(corpus, train=train, valid=valid, test=test, prompts=prompts)
