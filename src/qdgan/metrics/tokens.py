"""Texts to token numbers.

A tokenizer here is a rule that gives each character a kind. One compiled loop cuts by kind and numbers the
tokens, so Python makes a string only for each distinct word.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from qdgan.jit import jit
from qdgan.metrics.arrays import Ints

# A LETTER joins the letters beside it, a SINGLE is a token by itself, and a MARK joins whatever it follows.
UNSEEN, SPACE, STOP, SINGLE, LETTER, MARK = range(6)
END = -1
CHUNK = 1 << 22  # characters cut at a time
UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)


@dataclass(frozen=True, eq=False)
class Tokens:
    ids: Ints  # all texts in a row, each followed by END
    starts: Ints  # where each text begins, and last the length of `ids`
    words: list[str]  # by number

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts) - 1


def _word_kind(character: str, punctuation: int = SINGLE) -> int:
    if character.isspace() or character == "\N{ZERO WIDTH SPACE}":
        return SPACE
    if character.isalnum():
        return SINGLE if unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS) else LETTER
    return MARK if unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf") else punctuation


def _mteval_kind(character: str) -> int:
    if character.isspace():
        return SPACE
    return SINGLE if character in '!"#$%&()*+,./:;<=>?@[\\]^_`{|}~' else LETTER


def _mteval_text(text: str) -> str:
    if "\n" in text or "<" in text:
        text = text.rstrip().replace("<skipped>", "").replace("-\n", "")
    if "&" in text:
        text = text.replace("&quot;", '"').replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")
    return text


@jit()
def _mteval_numbers(characters: Ints, kinds: Ints) -> None:
    """13a keeps 1,000.5 whole and cuts 2-3 in three."""
    after_digit = taken = False
    for at in range(len(characters) - 1):
        character = characters[at]
        if character == 44 or character == 46:
            # Its pattern takes a character with the comma or period that follows, so of a row of them
            # it sees only every other one.
            taken = not after_digit and not taken
            if not taken and 48 <= characters[at + 1] <= 57:
                kinds[at] = LETTER
        else:
            taken = False
            if character == 45 and after_digit:
                kinds[at] = SINGLE
        after_digit = (character >= 48) & (character <= 57)


@dataclass(frozen=True)
class Rule:
    kind: Callable[[str], int]
    clean: Callable[[str], str] | None = None
    revise: Callable[[Ints, Ints], None] | None = None
    # Filled as characters are met: classifying all of Unicode takes longer than most jobs.
    table: Ints = field(default_factory=lambda: np.zeros(0x110000, np.uint8))


RULES = {
    "words": Rule(_word_kind, lambda text: unicodedata.normalize("NFC", text)),
    "whitespace": Rule(lambda character: SPACE if character.isspace() else LETTER),
    "characters": Rule(lambda character: SPACE if character.isspace() else SINGLE),
    "13a": Rule(_mteval_kind, _mteval_text, _mteval_numbers),
    "lower-words": Rule(
        lambda character: _word_kind(character, punctuation=SPACE),
        lambda text: unicodedata.normalize("NFC", text.lower()),
    ),
}


def tokenize(texts: Sequence[str], tokenizer: str) -> Tokens:
    rule = RULES[tokenizer]
    if rule.clean:
        texts = list(map(rule.clean, texts))
    edges = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=edges[1:])
    chunks = sorted({*np.searchsorted(edges, range(0, edges[-1], CHUNK)).tolist(), len(texts)})
    parts = (
        _tokenize_chunk(texts[first:last], edges[first + 1 : last + 1] - edges[first] - 1, rule)
        for first, last in pairwise(chunks)
    )
    ids, words = next(parts) if len(chunks) == 2 else _merge(parts)
    return Tokens(ids, np.append(0, np.flatnonzero(ids == END) + 1), words)


def _tokenize_chunk(texts: Sequence[str], stops: Ints, rule: Rule) -> tuple[Ints, list[str]]:
    characters = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
    kinds = _kinds(characters, rule)
    kinds[stops] = STOP
    ids, spellings = _cut(characters, kinds)
    return ids, spellings.tobytes().decode("utf-32-le", "surrogatepass").split()


def _merge(parts: Iterable[tuple[Ints, list[str]]]) -> tuple[Ints, list[str]]:
    numbers: dict[str, int] = {}
    renumbered = [
        np.array([*(numbers.setdefault(word, len(numbers)) for word in words), END], np.int32).take(ids)
        for ids, words in parts
    ]
    return np.concatenate(renumbered), list(numbers)


def _kinds(characters: Ints, rule: Rule) -> Ints:
    kinds: Ints = _look_up(rule.table, characters)
    if kinds.min() == UNSEEN:
        for code in np.flatnonzero(np.bincount(characters[kinds == UNSEEN])).tolist():
            rule.table[code] = rule.kind(chr(code))
        kinds = _look_up(rule.table, characters)
    if rule.revise:
        rule.revise(characters, kinds)
    return kinds


@jit()
def _look_up(table: Ints, characters: Ints) -> Ints:
    # `table[characters]` would first widen every index to eight bytes.
    kinds = np.empty(len(characters), np.uint8)
    for at in range(len(characters)):
        kinds[at] = table[characters[at]]
    return kinds


@jit()
def hash_slot(key: np.uint64, bits: int) -> np.uint64:
    """Fibonacci hashing, into a table of 2^bits slots."""
    return (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)


@jit()
def _cut(characters: Ints, kinds: Ints) -> tuple[Ints, Ints]:
    """The tokens' numbers, and the distinct tokens with a space after each. The last kind is STOP."""
    size, bits = len(characters), 8
    while 16 << bits < size:
        bits += 1
    # A chained hash table of the distinct tokens. Token w is spelt from begins[w] on.
    heads, links = np.full(1 << bits, -1, np.int32), np.empty(size, np.int32)
    spellings, begins = np.empty(2 * size, np.uint32), np.empty(size, np.uint32)
    ids = np.empty(size, np.int32)
    # Unsigned, which spares Numba a test for a negative index at every character.
    one = np.uint64(1)
    count = words = spelt = at = np.uint64(0)
    while at < size:
        kind, begin = kinds[at], at
        at += one
        if kind == STOP:
            ids[count] = END
            count += one
        elif kind != SPACE and kind != MARK:
            joins = LETTER if kind == LETTER else MARK
            code = np.uint64(characters[begin])
            while kinds[at] >= joins:
                code = code * np.uint64(1_000_003) + characters[at]
                at += one
            slot = hash_slot(code, bits)
            word = heads[slot]
            while word >= 0:
                ours, theirs = begin, np.uint64(begins[word])
                while ours < at and characters[ours] == spellings[theirs]:
                    ours, theirs = ours + one, theirs + one
                if ours == at and spellings[theirs] == 32:
                    break
                word = links[word]
            if word < 0:
                word = np.int32(words)
                links[word], begins[word], heads[slot] = heads[slot], spelt, word
                for place in range(begin, at):
                    spellings[spelt] = characters[place]
                    spelt += one
                spellings[spelt] = 32
                words, spelt = words + one, spelt + one
            ids[count] = word
            count += one
    return ids[:count], spellings[:spelt]
