"""Where a generator's first weights come from, unless they are random: a run, or a pretrained model."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from qdgan.config import Settings
from qdgan.data.fingerprints import Fingerprints
from qdgan.data.tokenizers import Tokenizer
from qdgan.errors import InputError
from qdgan.models import Generator, Shape
from qdgan.runs import Run
from qdgan.runs.folder import RunFolder
from qdgan.training.options import inherit

FROM_INIT = ("model", "hidden", "layers", "tokenizer", "vocabulary")


@dataclass
class Origin:
    generator: Generator | None
    shape: Shape
    tokenizer: Tokenizer
    fingerprints: Fingerprints  # of the texts that it is known to have been trained on
    run: RunFolder | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.generator, run.description.shape, run.tokenizer, run.fingerprints, run.folder)

    def hand_over(self) -> Generator | None:
        """So that a large model's memory is freed once it is copied."""
        generator, self.generator = self.generator, None
        return generator


def origin_of(settings: Settings) -> tuple[Settings, Origin | None]:
    """The settings, with the sizes that the origin fixes."""
    origin = None
    if settings.init is not None:
        init = Run(settings.init, "cpu")
        settings, origin = _starting_from(init, settings), Origin.of(init)
    elif settings.pretrained:
        from qdgan.models.sources import fetch  # `transformers` takes seconds to load

        generator, tokenizer = fetch(settings.model, settings.device)
        shape = generator.shape
        sizes = {
            "hidden": shape.hidden,
            "layers": shape.layers,
            "tokenizer": "pretrained",
            "vocabulary": shape.vocabulary,
        }
        settings = inherit(
            settings.model_dump(exclude_unset=True), sizes, settings.model, "Leave that option out."
        )
        origin = Origin(generator, shape, tokenizer, np.zeros(0, np.int64))
    if not settings.pretrained and settings.prompt_column is not None:
        raise InputError(
            f"Replies to prompts need a pretrained model, and {settings.model} is trained from scratch. "
            "Leave out --model and --init, or name a model such as google-t5/t5-small."
        )
    if not settings.pretrained and settings.tokenizer == "pretrained":
        raise InputError("The tokenizer 'pretrained' comes with a pretrained --model. Leave out --tokenizer.")
    return settings, origin


def _starting_from(init: Run, settings: Settings) -> Settings:
    taken, leak = {key: init.settings[key] for key in FROM_INIT}, init.description.shape.leak
    own, fields = settings.model_dump(exclude_unset=True), type(settings).model_fields
    if leak is not None and asdict(leak).keys() <= fields.keys():
        taken |= asdict(leak)
        own = {"discriminator_start": 0, "manager_start": 0} | own  # both are trained already
    type(settings).check(own | taken, f"{settings.method} cannot start from {init.path}: ")
    return inherit(own, taken, init.path, "Leave that option out.")
