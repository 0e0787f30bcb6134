"""Labels, such as verdicts, as people type them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

VERDICTS = ("NTA", "YTA", "NAH", "ESH")  # of r/AmITheAsshole


def plain_label(label: str) -> str:
    """Without the differences that people do not mean: case, the form of its letters, and a full stop."""
    return unicodedata.normalize("NFKC", label).strip(" .!").casefold()


def respelt(labels: Sequence[str], examples: Sequence[str]) -> list[str]:
    """Each label in the commonest of its spellings among the examples."""
    spellings = {plain_label(label): label for label, _ in reversed(Counter(examples).most_common())}
    own = {label: spellings.get(plain_label(label), label) for label in set(labels)}
    return [own[label] for label in labels]
