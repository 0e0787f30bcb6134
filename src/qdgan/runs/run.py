"""A trained generator, loaded from its folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import torch

from qdgan.config import Settings
from qdgan.data.clipping import MOST_CHARACTERS, clip_prompt
from qdgan.data.fingerprints import Fingerprints
from qdgan.data.prompts import Prompting, with_question
from qdgan.decoding.options import Dials, Sampling
from qdgan.decoding.sampling import Sampler
from qdgan.errors import InputError
from qdgan.hardware import pick_device, pick_precision
from qdgan.models import Generator, build
from qdgan.models.oracle import build_oracle
from qdgan.models.weights import Unfilled, load_weights
from qdgan.outputs import refuse_existing, replacing
from qdgan.progress import say
from qdgan.runs.folder import FINGERPRINTS, HELD_OUT, ORACLE, WEIGHTS, HeldOut, RunFolder
from qdgan.runs.requests import Requests, decoding_for
from qdgan.runs.writer import Writer

if TYPE_CHECKING:
    from qdgan.runs.verdicts import Predictor, Verdict


class Run:
    def __init__(self, path: str | PathLike[str], device: str = "auto", precision: str = "auto") -> None:
        Settings.check({"device": device, "precision": precision})
        self.folder = folder = RunFolder(path)
        self.path, self.name = folder.path, folder.path.resolve().name
        self.description = folder.read_description()
        self.settings = self.description.settings
        if not self.description.finished:
            if not folder.has(WEIGHTS):
                raise InputError(folder.why_no_weights())
            say(f"{path} has not finished training; these are the weights that it has kept so far.")
        self.tokenizer = folder.read_tokenizer(self.description.shape)
        weights, _ = folder.read_tensors(WEIGHTS, mapped=True)
        with folder.reading(WEIGHTS):
            with torch.random.fork_rng(devices=[]), Unfilled():
                self.generator = build(self.description.shape).eval()
            load_weights(self.generator, weights)
        self.generator.to(pick_device(device))
        self.generator.precision = pick_precision(precision, self.generator.device)
        self._notice = self.prompting.settings.notice  # until it has been shown

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def held_out(self) -> HeldOut:
        return self.folder.read(HELD_OUT, HeldOut.model_validate_json)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        """Of the training texts, sorted."""
        return self.folder.read_tensors(FINGERPRINTS)[0]["train"].numpy()

    @cached_property
    def oracle(self) -> Generator | None:
        """The model that wrote the training texts, if they are synthetic."""
        shape = self.generator.shape
        if shape.end is not None:
            return None
        return build_oracle(self.folder.read_tensors(ORACLE)[0], shape.longest).to(self.generator.device)

    @cached_property
    def prompting(self) -> Prompting:
        shared = {key: value for key, value in self.settings.items() if key in Settings.model_fields}
        return Prompting(self.tokenizer, Settings.check(shared))

    @property
    def replies(self) -> bool:
        """Whether it was trained on prompts."""
        return self.prompting.settings.prompt_column is not None

    @cached_property
    def predictor(self) -> Predictor | None:
        if not (self.prompting.settings.verdict_column and self.prompting.settings.verdict_first):
            return None
        from qdgan.runs.verdicts import Predictor

        return Predictor.read(self.folder)

    def verdicts(self, prompts: Sequence[str]) -> list[Verdict]:
        """Each prompt's predicted `label`, and the calibrated `probabilities` of all labels."""
        if self.predictor is None:
            raise InputError(
                f"{self.path} predicts no verdicts. Leave out --verdict, or train with --verdict-column."
            )
        if isinstance(prompts, str):
            raise InputError("The prompts are one string. Give a list, such as [prompt].")
        question = self.prompting.settings.question
        return self.predictor.predict([with_question(clip_prompt(p.strip()), question) for p in prompts])

    def generate(
        self,
        n: int | None = None,
        *,
        prompt: str | Sequence[str] | None = None,
        verdict: str | None = None,
        seed: int | None = None,
        novel: bool = False,
        **dials: Unpack[Dials],
    ) -> list[str]:
        """`n` texts, 10 by default, that continue `prompt`; or one for each of a list of prompts.

        A run that was trained on prompts gives one reply to each, by beam search, and samples when it is
        given a `temperature`. `verdict` is the label for which it writes reasons.

        A lower temperature gives safer, more alike texts. So does drawing each token from only the `top_k`
        likeliest, or from the likeliest that hold `top_p` of the probability; a search with more `beams`;
        and keeping only the likeliest share `accept` of the samples. `novel` leaves out repeats and
        training texts.
        """
        chunks = self.stream(n, prompt=prompt, verdict=verdict, seed=seed, novel=novel, **dials)
        return [text for chunk in chunks for text in chunk]

    def stream(
        self,
        n: int | None = None,
        *,
        prompt: str | Sequence[str] | None = None,
        verdict: str | None = None,
        seed: int | None = None,
        novel: bool = False,
        **dials: Unpack[Dials],
    ) -> Iterator[list[str]]:
        """The texts of `generate`, up to a few thousand at a time."""
        prompts = [prompt or ""] if prompt is None or isinstance(prompt, str) else list(prompt)
        if not isinstance(prompt, str | None):
            if n not in (None, len(prompts)):
                raise InputError(f"There is one text for each of the {len(prompts):,} prompts. Leave out n.")
            n = len(prompts)
        sampling = Sampling.check({"n": (1 if self.replies else 10) if n is None else n, "seed": seed})
        given = {dial: value for dial, value in dials.items() if value is not None}
        decoding = decoding_for(self.prompting.settings, given, novel or sampling.n > len(prompts))
        sampler = Sampler(self.generator, decoding, np.random.default_rng(sampling.seed))
        if not self.replies and len(longest := max(prompts, key=len)) > MOST_CHARACTERS:
            raise InputError(
                f"Prompt {prompts.index(longest) + 1} has {len(longest):,} characters, far more than this "
                "run writes. Shorten it."
            )
        prompts = [clip_prompt(prompt.strip()) for prompt in prompts]
        predicted = None if verdict is None and self.predictor is None else self.verdicts(prompts)
        requests = (
            Requests.replies(self.prompting, prompts, predicted, verdict)
            if self.replies
            else Requests(prompts)
        )
        if self._notice:
            say(self._notice)
            self._notice = None
        return Writer(sampler, self.tokenizer, self.fingerprints if novel else None).write(
            sampling.n, requests
        )

    def export(self, out: str | PathLike[str] | None = None) -> Path:
        """Write the generator as a folder that `transformers` loads; by default `export` in the run's."""
        from qdgan.models.sources import save

        out = self.path / "export" if out is None else Path(out)
        if self.generator.shape.source is None:
            raise InputError(
                f"{self.path} was trained from scratch, as a model that `transformers` does not have. "
                "Only a run that began with a pretrained --model can be exported."
            )
        refuse_existing(out)
        with replacing(out, new=True) as folder:
            save(self.generator, self.tokenizer, self.prompting.settings, folder)
        return out


def load(path: str | PathLike[str], device: str = "auto", precision: str = "auto") -> Run:
    """Open the folder that `train` wrote. `precision` is that of a pretrained model's products."""
    return Run(path, device, precision)


Runs = Run | str | PathLike[str] | Sequence[Run | str | PathLike[str]]


def load_all(runs: Runs) -> list[Run]:
    given = [runs] if isinstance(runs, Run | str | PathLike) else runs
    return [run if isinstance(run, Run) else Run(run) for run in given]
