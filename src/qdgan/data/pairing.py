"""Files whose rows belong together, such as answers and their references."""

from collections.abc import Sequence

from qdgan.errors import InputError
from qdgan.progress import say


def line_up(files: Sequence[tuple[str, list[str]]]) -> list[list[str]]:
    """The texts of each named file, all as many.

    An empty line stands for a missing text, unless no file has a text from there on, or the counts agree
    only without it.
    """
    names, sets = zip(*files, strict=True)
    ends = list(map(_end, sets))
    if max(ends) <= min(map(len, sets)):
        return [texts[: max(ends) or min(map(len, sets))] for texts in sets]
    kept = [list(filter(None, texts)) for texts in sets]
    if {*map(len, kept)} != {min(ends)}:
        counts = " and ".join(f"{name} has {len(texts):,}" for name, texts in dict(files).items())
        raise InputError(
            f"Paired files need the same number of texts, but {counts}. Leave an empty line where an output "
            "is missing, and keep texts with line breaks in a CSV or JSON Lines file."
        )
    say(f"{names[ends.index(max(ends))]}: skipped its empty lines, as the texts pair up only without them.")
    return kept


def _end(texts: list[str]) -> int:
    """How many there are up to the last that is not empty."""
    return next((row for row in range(len(texts), 0, -1) if texts[row - 1]), 0)
