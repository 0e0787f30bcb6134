"""A trained generator, loaded from its folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from os import PathLike

import numpy as np
import torch

from qdgan.data.fingerprints import Fingerprints
from qdgan.data.tokenizers import Tokenizer
from qdgan.decoding.options import Decoding, Sampling
from qdgan.decoding.sampling import Sampler
from qdgan.errors import InputError
from qdgan.hardware import pick_device
from qdgan.models import Generator, build
from qdgan.models.oracle import build_oracle
from qdgan.progress import say
from qdgan.runs.folder import FINGERPRINTS, HELD_OUT, ORACLE, TOKENIZER, WEIGHTS, HeldOut, RunFolder
from qdgan.runs.writer import Writer


class Run:
    def __init__(self, path: str | PathLike[str], device: str = "auto") -> None:
        self.folder = folder = RunFolder(path)
        self.path, self.name = folder.path, folder.path.resolve().name
        self.description = folder.read_description()
        self.settings = self.description.settings
        if not self.description.finished:
            if not folder.has(WEIGHTS):
                raise InputError(folder.why_no_weights())
            say(f"{path} has not finished training; these are the weights that it has kept so far.")
        self.tokenizer = folder.read(TOKENIZER, Tokenizer.from_json)
        weights, _ = folder.read_tensors(WEIGHTS)
        with folder.reading(WEIGHTS), torch.random.fork_rng(devices=[]):
            self.generator = build(self.description.shape).eval()
            self.generator.load_state_dict(weights)
        self.generator.to(pick_device(device))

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

    def generate(
        self,
        n: int | None = None,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        beams: int = 1,
        accept: float = 1.0,
        seed: int | None = None,
        prompt: str | Sequence[str] | None = None,
        novel: bool = False,
    ) -> list[str]:
        """`n` texts, 10 by default, that continue `prompt`; or one for each of a list of prompts.

        A lower temperature gives safer, more alike texts. So does drawing each token from only the `top_k`
        likeliest, or from the likeliest that hold `top_p` of the probability; a search with more `beams`;
        and keeping only the likeliest share `accept` of the samples. `novel` leaves out repeats and
        training texts.
        """
        chunks = self.stream(
            n,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            beams=beams,
            accept=accept,
            seed=seed,
            prompt=prompt,
            novel=novel,
        )
        return [text for chunk in chunks for text in chunk]

    def stream(
        self,
        n: int | None = None,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        beams: int = 1,
        accept: float = 1.0,
        seed: int | None = None,
        prompt: str | Sequence[str] | None = None,
        novel: bool = False,
    ) -> Iterator[list[str]]:
        """The texts of `generate`, a few thousand at a time."""
        prompts = [prompt or ""] if prompt is None or isinstance(prompt, str) else list(prompt)
        if not isinstance(prompt, str | None):
            if n not in (None, len(prompts)):
                raise InputError(f"There is one text for each of the {len(prompts):,} prompts. Leave out n.")
            n = len(prompts)
        sampling = Sampling.check({"n": 10 if n is None else n, "seed": seed})
        decoding = Decoding.check(
            {"temperature": temperature, "top_k": top_k, "top_p": top_p, "beams": beams, "accept": accept}
        )
        sampler = Sampler(self.generator, decoding, np.random.default_rng(sampling.seed))
        return Writer(sampler, self.tokenizer, self.fingerprints if novel else None).write(
            sampling.n, prompts
        )


def load(path: str | PathLike[str], device: str = "auto") -> Run:
    """Open the folder that `train` wrote."""
    return Run(path, device)
