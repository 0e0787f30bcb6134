"""How prompts, verdicts and replies are put to a generator, alike in training and afterwards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qdgan.config import Settings
from qdgan.data.tokenizers import Tokenizer
from qdgan.data.tokens import Tokens
from qdgan.errors import InputError
from qdgan.progress import say

MOST_LABELS, LONGEST_LABEL = 20, 40


@dataclass(frozen=True)
class Prompts(Tokens):
    """With what a discriminator may be told about them."""

    texts: Sequence[str] = ()
    verdicts: Sequence[str] = ()


@dataclass(frozen=True)
class Prompting:
    tokenizer: Tokenizer
    settings: Settings

    def prompts(self, prompts: Sequence[str], part: str = "") -> Tokens:
        """A long prompt loses its middle. It is cut in tokens, so the question survives."""
        asked = [with_question(prompt, self.settings.question) for prompt in prompts]
        tokens = self.tokenizer.encode(asked, end=False)
        limit, end = self.settings.prompt_length, self.settings.prompt_end
        assert limit is not None
        assert end is not None
        if count := np.count_nonzero(tokens.lengths > limit):
            say(
                f"{count:,} of the {len(tokens):,} {part + ' ' if part else ''}prompts are longer than this "
                f"run's window of {limit:,} tokens. It reads their first {limit - end:,} and last {end:,}."
            )
        return tokens.cut(limit, end)

    def texts(self, texts: Sequence[str], verdicts: Sequence[str] = ()) -> Tokens:
        """Plain texts, or replies without their prompts."""
        first = verdicts and self.settings.verdict_first
        return self.tokenizer.encode(
            list(map(verdict_first, texts, verdicts, strict=True)) if first else texts
        )

    def attach(self, replies: Tokens, prompts: Sequence[str], verdicts: Sequence[str], part: str) -> Tokens:
        """The replies with their prompts, if there are any."""
        if not prompts:
            return replies
        tokens = self.prompts(prompts, part)
        return replace(replies, prompts=Prompts(tokens.ids, tokens.lengths, None, prompts, verdicts))


def with_question(prompt: str, question: str | None) -> str:
    return f"{prompt} {question}" if question and not prompt.endswith(question) else prompt


def verdict_first(reply: str, verdict: str) -> str:
    """The reply, opening with its verdict in plain letters."""
    opening = re.match(rf"[\s*_#]*{re.escape(verdict)}(?![^\W_])(?P<signs>[.!]*)[*_]*", reply, re.IGNORECASE)
    return f"{verdict}{opening['signs']}{reply[opening.end() :]}" if opening else f"{verdict}. {reply}"


def check_labels(verdicts: Sequence[str], column: str) -> None:
    labels = set(verdicts)
    if not 2 <= len(labels) <= MOST_LABELS or max(map(len, labels)) > LONGEST_LABEL:
        raise InputError(
            f"The column {column!r} has {len(labels):,} different values, such as {verdicts[0]!r:.50}. "
            f"Verdicts are 2 to {MOST_LABELS} labels of up to {LONGEST_LABEL} characters. "
            "Choose another --verdict-column."
        )
