"""Texts to token numbers and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from json import loads
from typing import Self

import numpy as np
import tokenizers
from tokenizers import Regex, models, normalizers, pre_tokenizers, trainers

from qdgan.data.tokens import Indices, Tokens
from qdgan.errors import InputError

# No text can give these tokens: words hold no spaces, and subwords never join letters to signs.
END, UNKNOWN = "<end of text>", "<unknown word>"
BYTES = {f"<0x{byte:02X}>": bytes([byte]) for byte in range(256)}

# Runs of letters, digits or signs, with the space before them. The cap keeps a huge run quick to merge.
PIECES = r" ?[\p{L}\p{M}]{1,32}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{1,16}|\s"
FEWEST_USES = 20  # a rarer subword is better spelt from commoner ones
ENOUGH_USES = 2 * FEWEST_USES
MOST_TEXTS_TO_LEARN_SUBWORDS = 200_000
CHUNK = 1 << 20  # characters; the library's encodings are large, so few exist at once


class Tokenizer:
    """Subwords and characters write any text back as it was: an unseen character is spelt in bytes."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        self.backend = backend
        self.size: int = backend.get_vocab_size()
        self.end: int | None = backend.token_to_id(END)
        self.unknown: int | None = backend.token_to_id(UNKNOWN)

    @cached_property
    def _spellings(self) -> list[bytes]:
        tokens = _in_order(self.backend)
        if isinstance(self.backend.model, models.WordLevel):
            spellings = [(" <unk>" if t == UNKNOWN else f" {t}").encode() for t in tokens]
        else:
            spellings = [BYTES.get(token) or token.encode() for token in tokens]
        if self.end is not None:
            spellings[self.end] = b""
        return spellings

    @classmethod
    def learn(cls, kind: str, texts: Sequence[str], most: int) -> Self:
        """`most` caps the words, or the subwords longer than one character."""
        if kind == "whitespace":
            learner = _words({})
            learner.train_from_iterator(
                texts, trainers.WordLevelTrainer(vocab_size=most, show_progress=False)
            )
            return cls(_words(_numbered([END, UNKNOWN, *_in_order(learner)])))
        alphabet = sorted(set(" ".join(texts)))
        if kind == "characters":
            vocabulary = _numbered([END, *alphabet, *BYTES])
            return cls(tokenizers.Tokenizer(models.BPE(vocabulary, [], byte_fallback=True)))
        return cls(_subwords(texts[:: -(-len(texts) // MOST_TEXTS_TO_LEARN_SUBWORDS)], alphabet, most))

    @classmethod
    def numbers(cls, size: int) -> Self:
        """For an oracle's texts: each number is its own token, and there is no end token."""
        return cls(_words(_numbered(map(str, range(size)))))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(tokenizers.Tokenizer.from_str(text))

    def to_json(self) -> str:
        return str(self.backend.to_str())

    def encode(self, texts: Sequence[str], *, end: bool = True) -> Tokens:
        """With `end`, each text closes with the end token, if there is one."""
        chunks, parts = np.cumsum([len(text) + 1 for text in texts]) // CHUNK, []
        for first, last in pairwise([0, *np.flatnonzero(np.diff(chunks)) + 1, len(texts)]):
            chunk = texts[first:last]
            part = self._word_by_word(chunk) if self._parts_at_spaces else Tokens.of(self._rows(chunk))
            if end and self.end is not None:
                part = Tokens(np.insert(part.ids, part.starts + part.lengths, self.end), part.lengths + 1)
            parts.append(part)
        return Tokens.joined(parts)

    @property
    def _parts_at_spaces(self) -> bool:
        """Whether a word has the same tokens wherever it stands."""
        return isinstance(self.backend.model, models.WordLevel) or self.backend.normalizer is not None

    def _word_by_word(self, texts: Sequence[str]) -> Tokens:
        """The library sees each distinct word once."""
        words = " ".join(filter(None, texts)).split(" ") if any(texts) else []
        numbers = _numbered(dict.fromkeys(words))
        rows = self._rows(list(numbers))
        if "" in numbers and self.backend.normalizer is not None:  # which puts no space before nothing
            rows[numbers[""]] = [token.id for token in self.backend.model.tokenize(" ")]
        each = Tokens.of(rows).take(np.fromiter(map(numbers.__getitem__, words), np.int64, len(words)))
        counts = np.array([text.count(" ") + bool(text) for text in texts], np.int64)
        return Tokens(each.ids, np.diff(np.append(each.starts, len(each.ids))[counts.cumsum()], prepend=0))

    def _rows(self, texts: Sequence[str]) -> list[list[int]]:
        try:
            return [own.ids for own in self.backend.encode_batch_fast(texts, add_special_tokens=False)]
        except Exception:  # the library has no narrower type
            for word in chain.from_iterable(map(str.split, texts)):
                if self.end is None and self.backend.token_to_id(word) is None:
                    raise InputError(
                        f"{word!r:.40} is not one of the oracle's tokens. Use numbers below {self.size}."
                    ) from None
            raise

    def decode(self, tokens: Tokens, skip: Indices | int = 0) -> list[str]:
        """Each text after its first `skip` tokens. A word keeps its space before it, to follow a prompt."""
        spelt = list(map(self._spellings.__getitem__, tokens.ids.tolist()))
        spans = zip((tokens.starts + skip).tolist(), (tokens.starts + tokens.lengths).tolist(), strict=True)
        return [b"".join(spelt[first:last]).decode(errors="replace") for first, last in spans]


class PretrainedTokenizer(Tokenizer):
    """A pretrained model's own. The generator adds the special tokens that it needs around a text."""

    _parts_at_spaces = False

    def __init__(self, text: str, end: int, unknown: int | None) -> None:
        super().__init__(tokenizers.Tokenizer.from_str(text))
        self.end, self.unknown = end, None if unknown == end else unknown
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # a text that spells one stays text

    def encode(self, texts: Sequence[str], *, end: bool = True) -> Tokens:
        tokens = super().encode(texts, end=end)
        if self.unknown is not None:  # T5's end token is also an ordinary piece, which a text can spell
            spelt = tokens.ids == self.end
            spelt[(tokens.starts + tokens.lengths - 1)[: len(tokens) * end]] = False
            tokens.ids[spelt] = self.unknown
        return tokens

    def decode(self, tokens: Tokens, skip: Indices | int = 0) -> list[str]:
        # How a token is spelt can depend on those before it, so the skipped ones are spelt too.
        wholes, starts = (
            self.backend.decode_batch([row.tolist() for row in np.split(part.ids, part.starts[1:])])
            for part in (tokens, tokens.cut(skip))
        )
        return [whole[len(start) :] for whole, start in zip(wholes, starts, strict=True)]


def _words(vocabulary: dict[str, int]) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return backend


def _subwords(texts: Sequence[str], alphabet: list[str], most: int) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(PIECES), "isolated")
    # With a space before it, a first word is the same token as a later one. Where texts have few spaces,
    # as names and Chinese do, such tokens would only put stray spaces into the output.
    lead = " " * (sum(" " in text for text in texts) > len(texts) / 2)
    if lead:
        backend.normalizer = normalizers.Prepend(lead)
        texts = _thinned(texts, most)
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + most,
        min_frequency=FEWEST_USES,
        initial_alphabet=alphabet,
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    learnt = loads(backend.to_str())["model"]
    # However rare a word's first character is, its space joins it: a lone space is soon written twice.
    starts = sorted(set(re.findall(r" \S", lead + f"\n{lead}".join(texts))) - learnt["vocab"].keys())
    vocabulary = _numbered([END, *learnt["vocab"], *starts, *BYTES])
    backend.model = models.BPE(vocabulary, list(map(tuple, learnt["merges"] + starts)), byte_fallback=True)
    return backend


def _thinned(texts: Sequence[str], most: int) -> list[str]:
    """The same words, with fewer uses of those that are common enough to become tokens anyway."""
    uses = Counter(" ".join(texts).split(" "))
    enough = max(ENOUGH_USES, uses.most_common(most // 8 + 1)[-1][1])
    return [" ".join([word] * min(count, enough)) for word, count in uses.items()]


def _in_order(backend: tokenizers.Tokenizer) -> list[str]:
    numbers = backend.get_vocab()
    return sorted(numbers, key=numbers.__getitem__)


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}
