"""From what a user asks of a run to what its generator is to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from qdgan.config import Settings
from qdgan.data.prompts import Prompting
from qdgan.data.tokens import Tokens
from qdgan.decoding.options import Decoding
from qdgan.errors import InputError, suggest
from qdgan.progress import say

SAMPLING = {"temperature", "top_k", "top_p", "accept"}


@dataclass(frozen=True)
class Requests:
    """One for each text, or one for all."""

    openings: list[str]  # what each text starts with
    prompts: Tokens | None = None  # what each replies to
    void: frozenset[int] = frozenset()  # those whose text is to stay empty

    @classmethod
    def replies(
        cls,
        prompting: Prompting,
        prompts: list[str],
        predicted: Sequence[tuple[str, dict[str, float]]] | None,
        forced: str | None,
    ) -> Self:
        """Each opens with the `forced` verdict, or else its `predicted` one, if there is any."""
        if not any(prompts):
            raise InputError("This run replies to a prompt, and this one is empty. Give --prompt or --input.")
        if void := [row for row, prompt in enumerate(prompts) if not prompt]:
            say(f"{len(void):,} of the prompts are empty, the first in row {void[0] + 1}, and get no reply.")
        openings = [""] * len(prompts) if predicted is None else [label for label, _ in predicted]
        if predicted is not None and forced is not None:
            labels = {label.casefold(): label for label in predicted[0][1]}
            if forced.casefold() not in labels:
                raise InputError(f"This run has no verdict {forced!r}. {suggest(forced, labels.values())}")
            openings = [labels[forced.casefold()]] * len(prompts)
        return cls(openings, prompting.prompts(prompts), frozenset(void))


def decoding_for(settings: Settings, given: dict[str, Any], varied: bool) -> Decoding:
    """The `given` dials, over the run's own. A search gives one reply only, so `varied` ones are sampled."""
    replies = settings.prompt_column is not None
    search = replies and not varied and not given.keys() & SAMPLING
    if "length_penalty" in given and not search:
        raise InputError(
            "--length-penalty is for the beam search of replies, not for sampling. Leave it out."
        )
    if given.get("prompt_bonus") and not replies:
        raise InputError("--prompt-bonus is for a run that replies to prompts. Leave it out.")
    own = settings.model_dump(include={"repetition_penalty", "no_repeat_ngram"})
    own |= {"min_length": int(replies), "beams": settings.beams if search else 1}
    return Decoding.check(own | given | {"search": search})
