"""An experiment's data: a user's texts, an oracle's or ADRAGGAN's posts, as one folder that `train` takes."""

import json
import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from hashlib import file_digest
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import Field

from qdgan.config import Checked, Settings
from qdgan.data import aita
from qdgan.data.corpus import FEWEST_TEXTS, ORACLE_FILE, PARTS, RECIPE_FILE, Corpus, read_corpus
from qdgan.data.files import find_splits
from qdgan.data.toml import parse_toml, respelt
from qdgan.errors import InputError, suggest
from qdgan.experiments.plan import digest
from qdgan.experiments.spec import Source, Table
from qdgan.outputs import replacing, write_lines
from qdgan.progress import hushed
from qdgan.synthetic import OracleSettings, write_oracle
from qdgan.training.options import recipe

COLUMNS = ("text_column", "reply_column", "prompt_column", "verdict_column")  # as `read_corpus` takes them
FILES = ("path", "valid", "test", "weights")


class Data(Checked):
    kind: Literal["texts", "oracle", "aita"] = "texts"
    first: int | None = Field(None, ge=FEWEST_TEXTS)  # of the training texts


class Texts(Data):
    path: str
    valid: str | None = None


class Posts(Texts):
    test: str | None = None


class Oracle(Data):
    length: int = 20
    vocabulary: int | None = None
    weights: str | None = None
    texts: int = 10_000
    seed: int = 0


KINDS: dict[str, type[Data]] = {"texts": Texts, "oracle": Oracle, "aita": Posts}


class Dataset:
    def __init__(self, source: Source, root: str | PathLike[str] | None, train: Table) -> None:
        """`root` is where the paths lead from, if not from the file's folder. `train` names the columns."""
        table = respelt(source.spec.data, [key for kind in KINDS.values() for key in kind.model_fields])
        if (kind := str(table.get("kind", "texts"))) not in KINDS:
            raise InputError(f"there is no kind {kind!r}. {suggest(kind, KINDS)}")
        self.data, self.notes = KINDS[kind].check(table), list[str]()
        self.files = self._find(source, root)
        if isinstance(self.data, Oracle):
            own = self.data.model_dump(exclude={"kind", "first", "weights"}, exclude_none=True)
            OracleSettings.check({"vocabulary": 2} | own)
            self.name, self.recipe = f"oracle-{self.data.length}", Table()
        elif kind == "aita":
            self.name, self.recipe = kind, parse_toml(aita.RECIPE, Settings.model_fields, RECIPE_FILE)
        else:
            self.name, self.recipe = self.files["path"].resolve().stem, recipe(self.files["path"])
        given = train if "text_column" in train else self.recipe | train
        self.columns = [str(given[key]) for key in COLUMNS if key in given]
        self.replies = "prompt_column" in given
        self.synthetic = kind == "oracle" or (self.files["path"] / ORACLE_FILE).is_file()

    def _find(self, source: Source, root: str | PathLike[str] | None) -> dict[str, Path]:
        base, found = root or source.folder or os.environ.get("QDGAN_DATA"), {}
        for key, name in self.data.model_dump(include=set(FILES), exclude_none=True).items():
            if base and (path := Path(base) / Path(name).expanduser()).exists():
                found[key] = path
            elif key == "weights" and source.folder is None:
                self.notes.append(f"There is no {name}, so the oracle is a random one, not the paper's.")
            elif base:
                raise InputError(f"{path} does not exist. Check the path, or give its root as --data.")
            else:
                raise InputError(f"it needs {name}. Give the folder that holds it as --data.")
        return found

    @cached_property
    def key(self) -> str:
        """Follows the sources' contents, not their place, so it is the same on every machine."""
        contents = {}
        for role, path in self.files.items():
            own = find_splits(path) if path.is_dir() else {"": path}
            own |= {name: path / name for name in (RECIPE_FILE, ORACLE_FILE) if (path / name).is_file()}
            for part, file in own.items():
                with file.open("rb") as opened:
                    contents[f"{role} {part}"] = file_digest(opened, "sha256").hexdigest()
        return digest(self.data.model_dump(exclude=set(FILES), exclude_none=True), self.columns, contents)

    def prepare(self, root: Path) -> Path:
        """Its folder under `root`."""
        folder = root / self.key / self.name
        if not folder.is_dir():
            with replacing(folder) as partial:
                origin = self._origin(partial.with_name(f"{self.name}-origin"))
                valid = self.files.get("valid") if self.data.kind == "texts" else None
                corpus = read_corpus(origin, self.columns, None if valid is None else str(valid))
                _write(corpus, partial, self.columns or ["text"], self.data.first)
                for name in (RECIPE_FILE, ORACLE_FILE):
                    if (origin / name).is_file():
                        shutil.copyfile(origin / name, partial / name)
        return folder

    def _origin(self, scratch: Path) -> Path:
        data, files = self.data, self.files
        if isinstance(data, Oracle):
            own = data.model_dump(exclude={"kind", "first", "weights"})
            with hushed():
                return write_oracle(scratch, weights=files.get("weights"), **own)
        if isinstance(data, Posts):
            aita.prepare_aita(files["path"], scratch, valid=files.get("valid"), test=files.get("test"))
            return scratch
        return files["path"]


def _write(corpus: Corpus, folder: Path, columns: Sequence[str], first: int | None) -> None:
    for part in PARTS:
        own = [getattr(corpus, part), *(other[part] for other in (corpus.prompts, corpus.verdicts) if other)]
        rows = list(zip(*own, strict=True))[: first if part == "train" else None]
        write_lines(folder / f"{part}.jsonl", (json.dumps(dict(zip(columns, r, strict=True))) for r in rows))
