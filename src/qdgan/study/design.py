"""What raters see: pages, each with one text from every system, all for the same prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from qdgan.config import Checked
from qdgan.data.columns import Column
from qdgan.data.files import is_table, read_columns, read_texts
from qdgan.data.pairing import line_up
from qdgan.errors import InputError
from qdgan.progress import say

if TYPE_CHECKING:
    from qdgan.runs import Run

REAL = "real"
MOST_SYSTEMS, MOST_PAGES = 50, 10_000
OF_REPLIES, OF_TEXTS = "How good is each reply?", "How good is each text?"


class Options(Checked):
    """Each field is a keyword and a command-line option."""

    n: int = Field(30, ge=1, le=MOST_PAGES)
    input: str | None = None
    references: str | None = None
    prompt_column: str | None = None
    reply_column: str | None = None
    text_column: str | None = None
    temperature: float | None = Field(None, ge=1e-6, le=1e6)
    seed: int = Field(0, ge=0)
    question: str | None = Field(None, min_length=1, max_length=1000)


@dataclass(frozen=True)
class Design:
    question: str
    notice: str
    prompts: list[str]  # one for each page; empty where the systems had none
    texts: dict[str, list[str]]  # by system, one for each page


def names_of(sources: Sequence[Path]) -> list[str]:
    """A run's is its folder's, and a file's its own without the ending, unless that is taken."""
    names = [
        path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in sources
    ]
    return [
        name if [*names, REAL].count(name) == 1 else str(path.parent.resolve().name / Path(path.name))
        for name, path in zip(names, sources, strict=True)
    ]


def design(sources: Sequence[Path], options: Options) -> Design:
    """Each source is a run's folder, or a file of another system's outputs."""
    names = names_of(sources)
    if not 1 <= len(set(names)) == len(sources) <= MOST_SYSTEMS:
        raise InputError(f"Name 1 to {MOST_SYSTEMS} runs or files of outputs, each with a name of its own.")
    runs = {name: _load(path) for name, path in zip(names, sources, strict=True) if path.is_dir()}
    files = {name: path for name, path in zip(names, sources, strict=True) if name not in runs}
    prompts, real = _prompts_and_real_texts(list(runs.values()), bool(files), options)
    given = {name: _outputs(path, prompts, real, options) for name, path in files.items()}
    given |= {REAL: real} if real else {}
    rng = np.random.default_rng(options.seed)
    if prompts:
        prompts, *lined = line_up([(options.input or "", prompts), *((repr(k), v) for k, v in given.items())])
        given = dict(zip(given, lined, strict=True))
        rows = _paired_rows(prompts, given.get(REAL, prompts), rng)[: options.n]
        prompts, texts = [prompts[row] for row in rows], {k: [v[r] for r in rows] for k, v in given.items()}
    else:
        count = min([options.n, *map(len, given.values())])
        texts = {k: [v[row] for row in rng.permutation(len(v))[:count]] for k, v in given.items()}
        prompts = [""] * count
    if len(prompts) < options.n:
        say(f"There are texts for only {len(prompts):,} pages.")
    if not real:
        say("No real text is hidden among the outputs. --references FILE adds one to each page.")
    for name, run in runs.items():
        # Seeds differ, since kindred samples would not be independent, and raters could pair them.
        seed, asked = int(rng.integers(2**32)), prompts if any(prompts) else None
        texts[name] = run.generate(len(prompts), prompt=asked, temperature=options.temperature, seed=seed)
    if not all(run.replies for run in runs.values()):  # its texts alone would start with the prompt
        texts = {
            k: [t.removeprefix(p).strip() for t, p in zip(v, prompts, strict=True)] for k, v in texts.items()
        }
    notices = dict.fromkeys(run.prompting.settings.notice or "" for run in runs.values())
    question = options.question or (OF_REPLIES if any(prompts) else OF_TEXTS)
    ordered = {name: texts[name] for name in (*names, REAL) if name in texts}
    return Design(question, " ".join(notices).strip(), prompts, _alike(ordered))


def _load(path: Path) -> Run:
    from qdgan.runs import Run  # a study of files alone does without torch

    return Run(path)


def _prompts_and_real_texts(runs: list[Run], files: bool, options: Options) -> tuple[list[str], list[str]]:
    """Either may be empty."""
    replying = [run for run in runs if run.replies]
    settings = replying[0].prompting.settings if replying else None
    replies = Column(options.reply_column, settings.reply_column if settings else "reply", "--reply-column")
    prompts, real = [], []
    if options.input is not None:
        usual = settings.prompt_column if settings else "prompt"
        asked = Column(options.prompt_column, usual, "--prompt-column")
        if options.references is None:
            beside = Column(replies.name or replies.usual, optional=replies.name is None)
            prompts, real = read_columns(options.input, [asked, beside])
        else:
            prompts = read_texts(options.input, asked, keep_empty=True)
    elif replying and (files or len(replying) < len(runs) or options.references is not None):
        raise InputError(
            f"{replying[0].path} replies to prompts, and the other texts must answer the same ones. "
            "Give those prompts with --input FILE."
        )
    elif runs and options.references is None:
        first = runs[0].held_out
        prompts, real = first.prompts.get("test", []), first.test
        # One run's test prompts may be another's training data.
        if other := next((run for run in replying if set(run.held_out.prompts["test"]) != {*prompts}), None):
            raise InputError(
                f"{runs[0].path} and {other.path} have different test prompts. Give prompts that neither was "
                "trained on with --input FILE."
            )
    if options.references is not None:
        real = read_texts(options.references, replies, keep_empty=bool(prompts))
    if prompts and prompts == real:
        raise InputError("The prompts and the real replies are the same column. Give --input the prompts.")
    return prompts, real


def _outputs(path: Path, prompts: list[str], real: list[str], options: Options) -> list[str]:
    column = Column(options.text_column if is_table(path) else None, "reply")
    if prompts:
        texts, theirs = read_columns(path, [column, Column(options.prompt_column or "prompt", optional=True)])
    else:
        texts, theirs = read_texts(path, column), []
    if texts == real:
        raise InputError(f"{path} gives the real texts. Name the column of its outputs with --text-column.")
    if theirs and [*filter(None, theirs)] != [*filter(None, prompts)]:
        raise InputError(f"{path} has other prompts than --input, or another order. Give it the same rows.")
    return texts


def _paired_rows(prompts: list[str], real: list[str], rng: np.random.Generator) -> list[int]:
    """In random order, a row for each distinct prompt that has its real reply."""
    rows = {prompts[row]: row for row in rng.permutation(len(prompts)).tolist() if prompts[row] and real[row]}
    if not rows:
        raise InputError("Every prompt, or its real reply, is empty. Check the columns.")
    return list(rows.values())


def _alike(texts: dict[str, list[str]]) -> dict[str, list[str]]:
    """Line breaks would give a system away, unless most texts of every system have some."""
    if all(sum("\n" in text for text in own) > len(own) / 2 for own in texts.values()):
        return texts
    return {name: [" ".join(text.split()) for text in own] for name, own in texts.items()}
