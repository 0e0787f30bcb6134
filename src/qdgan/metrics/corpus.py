"""A set of texts, checked once, with whatever has been computed from it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from typing import Any

from qdgan.errors import InputError
from qdgan.metrics.arrays import Ints
from qdgan.metrics.ngrams import Ngrams, align, orders
from qdgan.metrics.tokens import Tokens, tokenize

MAX_CHARACTERS = 2_000_000_000  # positions are 32-bit
# Past this many tokens, building the n-grams again for each metric is better than holding every order.
KEPT_TOKENS = 10_000_000


class Corpus:
    def __init__(self, texts: Iterable[str], role: str = "texts") -> None:
        self.texts = _checked(texts, role)
        self._cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.texts)

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        kept: T = self._cache[key]
        return kept

    def tokens(self, tokenizer: str) -> Tokens:
        return self.cached(("tokens", tokenizer), lambda: tokenize(self.texts, tokenizer))

    def ngrams(self, tokenizer: str, order: int) -> Iterable[Ngrams]:
        """The n-grams of orders 1 to `order`."""
        tokens = self.tokens(tokenizer)
        if len(tokens.ids) > KEPT_TOKENS:
            return islice(orders(tokens), order)
        kept: list[Ngrams] = self.cached(("ngrams", tokenizer), list)
        if len(kept) < order:
            kept[:] = islice(orders(tokens), order)
        return kept[:order]


class References(Corpus):
    """References to score against many times. Their n-grams and features are computed once, on first use.

    `verdicts` are the posts' labels for the verdict metrics, one for each reference.
    """

    def __init__(self, texts: Iterable[str], verdicts: Iterable[str] | None = None) -> None:
        super().__init__(texts, "references")
        self.verdicts = None if verdicts is None else _checked(verdicts, "verdicts")
        if self.verdicts is not None and len(self.verdicts) != len(self):
            raise InputError(
                f"There are {len(self.verdicts):,} verdicts for {len(self):,} references. Give one for each."
            )


@dataclass(frozen=True)
class Request:
    """One metric to compute."""

    name: str
    order: int  # the N of its name, if it has one
    texts: Corpus
    references: Corpus  # the texts again, where the metric needs no references
    tokenizer: str
    model: str
    keeper: Corpus  # holds the model for the next request: the references wherever there are any

    def signature(self, *, against: bool = True, **details: object) -> str:
        counts = {"texts": len(self.texts)} | ({"references": len(self.references)} if against else {})
        return "|".join([self.name, *(f"{key}:{value}" for key, value in (details | counts).items())])

    def aligned_ngrams(self) -> Iterator[tuple[Ngrams, Ngrams, Ints]]:
        ours, theirs, tokenizer = self.texts, self.references, self.tokenizer
        return align(
            ours.tokens(tokenizer),
            ours.ngrams(tokenizer, self.order),
            theirs.tokens(tokenizer),
            theirs.ngrams(tokenizer, self.order),
        )

    def paired_tokens(self, tokenizer: str) -> Tokens:
        """The texts and then the references, in one vocabulary."""
        return self.texts.cached(
            ("pairs", tokenizer), lambda: tokenize(self.texts.texts + self.references.texts, tokenizer)
        )


def _checked(given: Iterable[str], role: str) -> tuple[str, ...]:
    if isinstance(given, str | bytes | PathLike):
        raise InputError(
            f"The {role} are one string or path, not a list of strings. Wrap a single text as [text]; "
            "read a file with qdgan.data.files.read_texts(path)."
        )
    # Looping over a mapping or a data frame would quietly give the names of its columns.
    if isinstance(given, Mapping) or hasattr(given, "columns") or not isinstance(given, Iterable):
        raise InputError(
            f"The {role} have the type {type(given).__name__}. Give a list of strings, or one column."
        )
    texts = tuple(given)
    if not texts:
        raise InputError(f"There are no {role}. Give at least one.")
    if set(map(type, texts)) != {str}:
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(
                    f"Item {index} of the {role} has the type {type(text).__name__}. Give one flat "
                    'list of strings: flatten nested lists, join tokens with spaces, and write "" for a '
                    "missing text."
                )
    if sum(map(len, texts)) + len(texts) > MAX_CHARACTERS:
        raise InputError(f"The {role} have more than {MAX_CHARACTERS:,} characters. Score a sample of them.")
    return texts
