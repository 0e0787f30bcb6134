"""The error that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the line where there is one, the cause and the remedy."""


class ToldElsewhere(InputError):
    """In one of a run's several processes, an error that the first one shows."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest choice, or else all of them."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
