"""From samples to the texts that a user asked for: as many as asked, none empty, and new ones if wished."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qdgan.config import flag
from qdgan.data.fingerprints import Fingerprints, among, fingerprints
from qdgan.data.tokenizers import Tokenizer
from qdgan.decoding.sampling import Sampler
from qdgan.errors import InputError
from qdgan.progress import progress, say

FEWEST_RETRIES = 64  # samples a pass, since a pass for one costs nearly as much
MOST_MISSES = 2000  # in a row, before the search for another text ends


@dataclass
class Writer:
    sampler: Sampler
    tokenizer: Tokenizer
    known: Fingerprints | None  # with them, only new texts are written
    written: set[int] = field(default_factory=set)
    cut: int = 0

    def write(self, count: int, prompts: list[str]) -> Iterator[list[str]]:
        """`prompts` has one for each text, or one for all."""
        prompts = [prompt.strip() for prompt in prompts]
        self._check(prompts)
        size = self.sampler.texts_at_once
        with progress(count, "Generating", "texts") as bar:
            for first in range(0, count, size):
                chunk = [prompts[row % len(prompts)] for row in range(first, min(first + size, count))]
                yield self._fill(chunk)
                bar.update(len(chunk))
        if self.cut:
            say(f"Cut {self.cut:,} of the texts at this run's limit of {self.limit} tokens.")

    @property
    def limit(self) -> int:
        return self.sampler.generator.shape.longest

    def _check(self, prompts: list[str]) -> None:
        tokens, limit = self.tokenizer.encode(prompts, end=False), self.limit
        if tokens.lengths[row := tokens.lengths.argmax()] >= limit:
            raise InputError(
                f"Prompt {row + 1} has {tokens.lengths[row]:,} tokens, and this run writes {limit} at most. "
                "Shorten it."
            )
        if unknown := np.count_nonzero(tokens.ids == self.tokenizer.unknown):
            say(f"This run does not know {unknown:,} of the prompts' words.")

    def _fill(self, prompts: list[str]) -> list[str]:
        texts, misses = [""] * len(prompts), 0
        rows = list(range(len(prompts)))
        while rows:
            drawn, cut = self._draw([prompts[row] for row in rows])
            for row, text, was_cut, key in zip(rows, drawn, cut, self._keys(drawn), strict=True):
                if texts[row]:
                    continue
                if text and self._claim(key):
                    texts[row], misses = text, 0
                    self.cut += was_cut
                else:
                    misses += 1
            rows = [row for row, text in enumerate(texts) if not text]
            if rows and misses >= MOST_MISSES:
                found = (
                    f"Only {len(self.written):,} new texts turned up" if self.written else "No text turned up"
                )
                dials = self.sampler.decoding.model_dump(exclude_defaults=True, exclude={"temperature"})
                loosen = "".join(f", or leave out --{flag(dial)}" for dial in dials)
                raise InputError(
                    f"{found}: the last {misses:,} samples were all repeats, copies or empty. "
                    f"Ask for fewer, or raise --temperature{loosen}."
                )
            rows *= -(-FEWEST_RETRIES // max(1, len(rows)))
        return texts

    def _draw(self, prompts: list[str]) -> tuple[list[str], list[bool]]:
        """A text for each prompt, and whether it reached the length limit before its end."""
        given = self.tokenizer.encode(prompts, end=False) if any(prompts) else None
        drawn = self.sampler.draw(len(prompts), given)
        # Each prompt stays as it was typed, which its tokens may not spell.
        rests = self.tokenizer.decode(drawn.tokens, skip=0 if given is None else given.lengths)
        return [
            (prompt + rest).strip() for prompt, rest in zip(prompts, rests, strict=True)
        ], drawn.cut.tolist()

    def _keys(self, texts: list[str]) -> list[int | None]:
        """Each text's fingerprint, or None for a training text."""
        if self.known is None:
            return [None] * len(texts)
        keys = fingerprints(texts)
        return [None if old else key for key, old in zip(keys.tolist(), among(keys, self.known), strict=True)]

    def _claim(self, key: int | None) -> bool:
        if self.known is None:
            return True
        if key is None or key in self.written:
            return False
        self.written.add(key)
        return True
