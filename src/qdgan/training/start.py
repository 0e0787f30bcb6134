"""`train`: check everything, set up or reopen the run folder, and hand over to the loop."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from hashlib import blake2b
from os import PathLike
from typing import Any

import numpy as np
import torch

from qdgan import processes
from qdgan.config import FOR_PROMPTS
from qdgan.data.corpus import Source, read_corpus
from qdgan.data.fingerprints import fingerprints
from qdgan.data.prompts import check_labels, verdict_first, with_question
from qdgan.errors import InputError
from qdgan.hardware import enough_memory, pick_device, pick_precision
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
    VERDICTS,
    Description,
    HeldOut,
    RunFolder,
)
from qdgan.training.loop import Trainer
from qdgan.training.options import FREE_ON_RESUME, MANNER, WINDOW, gather, inherit, recipe, settings_from
from qdgan.training.origin import Origin, origin_of
from qdgan.training.prepare import Job, prepare


@processes.together()
@enough_memory()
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

    Under `torchrun` or `accelerate launch`, every process makes this call, and they train one run.
    """
    folder, options = RunFolder(out), gather(config, options)
    stored = _stored(folder, resume)
    if stored is None:
        settings = settings_from(_beneath(options, data) | options)
    else:
        settings = inherit(
            options, stored.settings, out, "Resume with the same settings, or choose another --out."
        )
    device = pick_device(settings.device)
    processes.claim(device)
    pick_precision(settings.precision, device)  # refused before any work
    corpus = read_corpus(data, settings.columns, settings.valid)
    if stored is not None and stored.data_digest != corpus.digest():
        raise InputError(
            f"{out} was started on other texts. Resume with the same data, or choose another --out."
        )
    if stored is not None and stored.finished:
        say(f"{out} has finished already.")
        return Run(out, settings.device)
    if settings.verdict_column is not None:
        check_labels(corpus.verdicts["train"], settings.verdict_column)

    started = folder.has(STATE)
    # Training seeds torch; the caller gets its own random state back.
    with torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
        settings, origin = (settings, None) if started else origin_of(settings)
        tokenizer, shape = (None, None) if origin is None else (origin.tokenizer, origin.shape)
        if origin is None and stored is not None:
            tokenizer, shape = (
                folder.read_tokenizer(stored.shape) if folder.has(TOKENIZER) else None,
                stored.shape,
            )
        job = prepare(corpus, settings, tokenizer, shape)
        del corpus  # it may hold enormous texts
        _check_alike(job)
        with _locked(folder):
            if _stored(folder, resume) != stored or folder.has(STATE) != started:
                raise InputError(f"Another process has just trained in {out}. Run the command again.")
            _fit(job, folder, origin)
    return Run(out, settings.device)


def _check_alike(job: Job) -> None:
    if processes.count() == 1:
        return
    settings = job.settings.model_dump_json(exclude=FREE_ON_RESUME)
    facts = blake2b(f"{job.digest}{settings}{job.tokenizer.to_json()}".encode()).hexdigest()
    if len({*processes.exchange("the job", facts)}) > 1:
        raise InputError(
            "The processes have different texts or settings. Give each the same, and on unlike machines "
            "also --hidden and --epochs."
        )


@contextmanager
def _locked(folder: RunFolder) -> Iterator[None]:
    with folder.locked() if processes.is_first() else nullcontext():
        yield
        processes.wait("the finished run")


def _beneath(options: dict[str, Any], data: Source) -> dict[str, Any]:
    """What holds unless `options` say otherwise: the data's recipe, and over it the manner of `init`."""
    if "text_column" in options:
        return {}
    beneath = recipe(data)
    if "prompt_column" not in beneath | options:
        return beneath
    if "init" not in options:
        return beneath | {"model": FOR_PROMPTS}
    theirs = RunFolder(options["init"]).read_description().settings
    if theirs.get("prompt_column") is None:
        return beneath
    window = () if options.keys() & WINDOW else WINDOW
    return beneath | {key: theirs[key] for key in (*MANNER, *window) if theirs[key] is not None}


def _fit(job: Job, folder: RunFolder, origin: Origin | None) -> None:
    corpus, settings, started = job.corpus, job.settings, folder.has(STATE)
    description = Description(
        settings=settings.model_dump(), shape=job.shape, data_name=corpus.name, data_digest=job.digest
    )
    processes.wait("the start")  # all have seen the folder as it was
    if not started:
        if processes.is_first():
            _set_up(folder, description, job, origin)
        processes.wait("the new folder")
        if not folder.holds_run():
            raise InputError(f"{folder.path} is not on this machine. Give as --out a folder that all share.")
        if settings.init is None and settings.pretrains:
            origin = _mle_start(job, RunFolder(folder.path / MLE_START), origin)
    trainer = Trainer(job, folder, None if origin is None else origin.hand_over())
    if started:
        trainer.restore()
    trainer.train()
    if processes.is_first():
        folder.write_description(description.model_copy(update={"finished": True}))


def _mle_start(job: Job, folder: RunFolder, origin: Origin | None) -> Origin:
    if not (folder.holds_run() and folder.read_description().finished):
        settings = job.settings.for_mle().fill(patience=0)
        with _locked(folder):
            _fit(replace(job, settings=settings, shape=replace(job.shape, leak=None)), folder, origin)
    return Origin.of(Run(folder.path, "cpu"))


def _stored(folder: RunFolder, resume: bool) -> Description | None:
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Give a folder as --out.")
    if not folder.holds_run():
        return None
    if not resume:
        raise InputError(f"{folder.path} holds a run already. Choose another --out, or add --resume.")
    return folder.read_description()


def _set_up(folder: RunFolder, description: Description, job: Job, origin: Origin | None) -> None:
    corpus = job.corpus
    folder.write_description(description)  # first, so that whatever follows can be resumed
    folder.write(TOKENIZER, job.tokenizer.to_json())
    prompts, verdicts = (
        {p: own[p] for p in own if p != "train"} for own in (corpus.prompts, corpus.verdicts)
    )
    held_out = HeldOut(valid=corpus.valid, test=corpus.test, prompts=prompts, verdicts=verdicts)
    folder.write(HELD_OUT, held_out.model_dump_json())
    # A text that the starting point was trained on is not new either.
    seen = [fingerprints(corpus.train), *([] if origin is None else [origin.fingerprints])]
    if corpus.verdicts and job.settings.verdict_first:
        seen.append(
            fingerprints(list(map(verdict_first, corpus.train, corpus.verdicts["train"], strict=True)))
        )
        _predict_verdicts(job, folder, None if origin is None else origin.run)
    folder.write_tensors(FINGERPRINTS, {"train": torch.from_numpy(np.unique(np.concatenate(seen)))})
    if corpus.oracle is not None:
        folder.write_tensors(ORACLE, read_weights(corpus.oracle))


def _predict_verdicts(job: Job, folder: RunFolder, init: RunFolder | None) -> None:
    from qdgan.runs.verdicts import Predictor  # scikit-learn takes a second to load

    if init is not None and init.has(VERDICTS):  # the same rows would only give the same classifier again
        theirs = init.read_description()
        if (theirs.data_digest, theirs.settings["question"]) == (job.digest, job.settings.question):
            return Predictor.read(init).write(folder)
    say("Learning to predict the verdicts.")
    prompts, verdicts = job.corpus.prompts, job.corpus.verdicts
    train, valid = (
        [with_question(p, job.settings.question) for p in prompts[part]] for part in ("train", "valid")
    )
    Predictor.fit(train, verdicts["train"], valid, verdicts["valid"]).write(folder)
