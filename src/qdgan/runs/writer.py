"""From samples to the texts that a user asked for: as many as asked, none empty, and new ones if wished."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from qdgan.allocator import reusing_memory
from qdgan.config import flag
from qdgan.data.fingerprints import Fingerprints, among, fingerprints
from qdgan.data.tokenizers import Tokenizer
from qdgan.data.tokens import Indices, Tokens
from qdgan.decoding.sampling import Sampler
from qdgan.errors import InputError
from qdgan.hardware import enough_memory
from qdgan.progress import progress, say
from qdgan.runs.requests import Requests

PROMPTS_AT_ONCE = 1024
FEWEST_RETRIES = 64  # samples a pass, since a pass for one costs nearly as much
MOST_MISSES = 2000  # in a row, before the search for another text ends


@dataclass
class Writer:
    sampler: Sampler
    tokenizer: Tokenizer
    known: Fingerprints | None  # with them, only new texts are written
    written: set[int] = field(default_factory=set)
    cut: int = 0

    def write(self, count: int, requests: Requests) -> Iterator[list[str]]:
        prefixes = replace(self.tokenizer.encode(requests.openings, end=False), prompts=requests.prompts)
        self._check(prefixes)
        # Many prompts at once, so that the sampler can group those of like length.
        size = self.sampler.texts_at_once() if requests.prompts is None else PROMPTS_AT_ONCE
        with progress(count, "Generating", "texts") as bar:
            for first in range(0, count, size):
                last = min(first + size, count)
                self.sampler.after_pass = lambda texts, last=last: bar.update(min(texts, last - bar.n))  # type: ignore[misc]
                yield self._fill(np.arange(first, last) % len(prefixes), requests, prefixes)
        if self.cut:
            say(f"Cut {self.cut:,} of the texts at the limit of {self.limit} tokens. --max-length sets it.")

    @property
    def limit(self) -> int:
        return self.sampler.decoding.max_length or self.sampler.generator.shape.longest

    def _check(self, tokens: Tokens) -> None:
        if tokens.lengths[row := tokens.lengths.argmax()] >= self.limit:
            raise InputError(
                f"Prompt {row + 1} has {tokens.lengths[row]:,} tokens, and this run writes {self.limit} at "
                "most. Shorten it, or raise --max-length."
            )
        if (source := self.sampler.generator.shape.source) is not None:
            room = source.room_for_reply(0 if tokens.prompts is None else int(tokens.prompts.lengths.max()))
            if self.limit > room:
                raise InputError(
                    f"This run's model has room for {room:,} tokens. Choose a lower --max-length."
                )
        if unknown := np.count_nonzero(tokens.ids == self.tokenizer.unknown):
            say(f"This run does not know {unknown:,} of the prompts' words.")

    @reusing_memory()
    @enough_memory()
    def _fill(self, wanted: Indices, requests: Requests, prefixes: Tokens) -> list[str]:
        """A text for each of the `wanted` requests."""
        texts, misses = [""] * len(wanted), 0
        rows = [row for row, request in enumerate(wanted.tolist()) if request not in requests.void]
        while rows:
            drawn, cut = self._draw([requests.openings[i] for i in wanted[rows]], prefixes.take(wanted[rows]))
            for row, text, was_cut, key in zip(rows, drawn, cut, self._keys(drawn), strict=True):
                if texts[row]:
                    continue
                if text and self._claim(key):
                    texts[row], misses = text, 0
                    self.cut += was_cut
                else:
                    misses += 1
            # A search would only find the same text again.
            rows = (
                [] if self.sampler.decoding.search else [row for row in sorted(set(rows)) if not texts[row]]
            )
            if rows and misses >= MOST_MISSES:
                found = (
                    f"Only {len(self.written):,} new texts turned up" if self.written else "No text turned up"
                )
                dials = self.sampler.decoding.model_dump(
                    exclude_defaults=True, include={"top_k", "top_p", "beams", "accept"}
                )
                loosen = "".join(f", or leave out --{flag(dial)}" for dial in dials)
                raise InputError(
                    f"{found}: the last {misses:,} samples were all repeats, copies or empty. "
                    f"Ask for fewer, or raise --temperature{loosen}."
                )
            rows *= -(-FEWEST_RETRIES // max(1, len(rows)))
        return texts

    def _draw(self, openings: list[str], prefixes: Tokens) -> tuple[list[str], list[bool]]:
        """A text for each opening, and whether it reached the length limit before its end."""
        drawn = self.sampler.draw(len(prefixes), prefixes)
        # Each opening stays as it was typed, which its tokens may not spell.
        rests = self.tokenizer.decode(drawn.tokens, skip=prefixes.lengths)
        return [
            (opening + rest).strip() for opening, rest in zip(openings, rests, strict=True)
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
