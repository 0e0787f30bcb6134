"""`train`: check everything, set up or reopen the run folder, and hand over to the loop."""

from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import torch

from qdgan.config import Settings
from qdgan.data.corpus import Source, read_corpus
from qdgan.data.fingerprints import fingerprints
from qdgan.data.tokenizers import Tokenizer
from qdgan.errors import InputError
from qdgan.hardware import pick_device
from qdgan.models.oracle import read_weights
from qdgan.progress import say
from qdgan.runs import Run
from qdgan.runs.folder import (
    FINGERPRINTS,
    HELD_OUT,
    MLE_START,
    ORACLE,
    STATE,
    TOKENIZER,
    Description,
    HeldOut,
    RunFolder,
)
from qdgan.training.loop import Trainer
from qdgan.training.options import gather, inherit, settings_from
from qdgan.training.prepare import Job, prepare

FROM_INIT = ("model", "hidden", "layers", "tokenizer", "vocabulary")


def train(
    data: Source,
    out: str | PathLike[str],
    *,
    config: str | PathLike[str] | None = None,
    resume: bool = False,
    **options: Any,
) -> Run:
    """Train a generator on a file, a folder of splits or a list of strings, and save it in the folder `out`.

    `options` are the command's, such as `method`, `pi`, `model`, `hidden`, `epochs` and `seed`. They override
    those of `config`, a TOML file or a preset's name. `resume` continues an interrupted run on the same data.
    """
    folder, options = RunFolder(out), gather(config, options)
    stored = _stored(folder, resume)
    if stored is None:
        settings = settings_from(options)
    else:
        settings = inherit(
            options, stored.settings, out, "Resume with the same settings, or choose another --out."
        )
    device = pick_device(settings.device)
    corpus = read_corpus(data, settings.text_column, settings.valid)
    if stored is not None and stored.data_digest != corpus.digest():
        raise InputError(
            f"{out} was started on other texts. Resume with the same data, or choose another --out."
        )
    if stored is not None and stored.finished:
        say(f"{out} has finished already.")
        return Run(out, settings.device)

    started, init = folder.has(STATE), None
    tokenizer = folder.read(TOKENIZER, Tokenizer.from_json) if folder.has(TOKENIZER) else None
    if settings.init is not None and not started:
        init = Run(settings.init, "cpu")
        settings, tokenizer = _starting_from(init, settings), init.tokenizer
    job = prepare(corpus, settings, tokenizer)
    earlier = stored if init is None else init.description
    if earlier is not None and earlier.shape.leak is not None:  # any method can train LeakGAN's generator
        job = replace(job, shape=replace(job.shape, leak=earlier.shape.leak))

    # Training seeds torch; the caller gets its own random state back.
    with folder.locked(), torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
        if _stored(folder, resume) != stored or folder.has(STATE) != started:
            raise InputError(f"Another process has just trained in {out}. Run the command again.")
        _fit(job, folder, init)
    return Run(out, settings.device)


def _starting_from(init: Run, settings: Settings) -> Settings:
    taken, leak = {key: init.settings[key] for key in FROM_INIT}, init.description.shape.leak
    own, fields = settings.model_dump(exclude_unset=True), type(settings).model_fields
    if leak is not None and asdict(leak).keys() <= fields.keys():
        taken |= asdict(leak)
        own = {"discriminator_start": 0, "manager_start": 0} | own  # both are trained already
    type(settings).check(own | taken, f"{settings.method} cannot start from {init.path}: ")
    return inherit(own, taken, init.path, "Leave that option out.")


def _fit(job: Job, folder: RunFolder, init: Run | None) -> None:
    corpus, settings, started = job.corpus, job.settings, folder.has(STATE)
    description = Description(
        settings=settings.model_dump(), shape=job.shape, data_name=corpus.name, data_digest=corpus.digest()
    )
    if not started:
        _set_up(folder, description, job, init)
        if init is None and settings.pretrains:
            init = _mle_start(job, RunFolder(folder.path / MLE_START))
    trainer = Trainer(job, folder, None if init is None else init.generator)
    if started:
        trainer.restore()
    trainer.train()
    folder.write_description(description.model_copy(update={"finished": True}))


def _mle_start(job: Job, folder: RunFolder) -> Run:
    if not (folder.holds_run() and folder.read_description().finished):
        settings = job.settings.for_mle().fill(patience=0)
        with folder.locked():
            _fit(replace(job, settings=settings, shape=replace(job.shape, leak=None)), folder, None)
    return Run(folder.path, "cpu")


def _stored(folder: RunFolder, resume: bool) -> Description | None:
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Give a folder as --out.")
    if not folder.holds_run():
        return None
    if not resume:
        raise InputError(f"{folder.path} holds a run already. Choose another --out, or add --resume.")
    return folder.read_description()


def _set_up(folder: RunFolder, description: Description, job: Job, init: Run | None) -> None:
    corpus = job.corpus
    folder.write_description(description)  # first, so that whatever follows can be resumed
    folder.write(TOKENIZER, job.tokenizer.to_json())
    folder.write(HELD_OUT, HeldOut(valid=corpus.valid, test=corpus.test).model_dump_json())
    # A text that the starting point was trained on is not new either.
    seen = [fingerprints(corpus.train), *([] if init is None else [init.fingerprints])]
    folder.write_tensors(FINGERPRINTS, {"train": torch.from_numpy(np.unique(np.concatenate(seen)))})
    if corpus.oracle is not None:
        folder.write_tensors(ORACLE, read_weights(corpus.oracle))
