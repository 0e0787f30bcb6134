"""`train`: check everything, set up or reopen the run folder, and hand over to the loop."""

from os import PathLike
from typing import Any

import numpy as np
import torch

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
        settings = inherit(options, stored.settings, out, "Resume with the same settings, or use --init.")
    device = pick_device(settings.device)
    corpus = read_corpus(data, settings.text_column, settings.valid)
    if stored is not None and stored.data_digest != corpus.digest():
        raise InputError(f"{out} was started on other texts. Resume with the same data, or use --init.")
    if stored is not None and stored.finished:
        say(f"{out} has finished already.")
        return Run(out, settings.device)

    started, init, tokenizer = folder.has(STATE), None, None
    if started:
        tokenizer = folder.read(TOKENIZER, Tokenizer.from_json)
    elif settings.init is not None:
        init = Run(settings.init, "cpu")
        taken = {key: init.settings[key] for key in FROM_INIT}
        settings = inherit(
            settings.model_dump(exclude_unset=True), taken, init.path, "Leave that option out."
        )
        tokenizer = init.tokenizer
    job = prepare(corpus, settings, tokenizer)

    # Training seeds torch; the caller gets its own random state back.
    with folder.locked(), torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
        if _stored(folder, resume) != stored or folder.has(STATE) != started:
            raise InputError(f"Another process has just trained in {out}. Run the command again.")
        trainer = Trainer(job, folder, None if init is None else init.generator)
        description = Description(
            settings=job.settings.model_dump(),
            shape=job.shape,
            data_name=corpus.name,
            data_digest=corpus.digest(),
        )
        if started:
            trainer.restore()
        else:
            _set_up(folder, description, job)
        trainer.train()
        folder.write_description(description.model_copy(update={"finished": True}))
    return Run(out, settings.device)


def _stored(folder: RunFolder, resume: bool) -> Description | None:
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Give a folder as --out.")
    if not folder.holds_run():
        return None
    if not resume:
        raise InputError(f"{folder.path} holds a run already. Choose another --out, or add --resume.")
    return folder.read_description()


def _set_up(folder: RunFolder, description: Description, job: Job) -> None:
    corpus = job.corpus
    folder.write_description(description)  # first, so that whatever follows can be resumed
    folder.write(TOKENIZER, job.tokenizer.to_json())
    folder.write(HELD_OUT, HeldOut(valid=corpus.valid, test=corpus.test).model_dump_json())
    folder.write_tensors(FINGERPRINTS, {"train": torch.from_numpy(np.unique(fingerprints(corpus.train)))})
    if corpus.oracle is not None:
        folder.write_tensors(ORACLE, read_weights(corpus.oracle))
