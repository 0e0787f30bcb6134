"""The files of a run. Each is replaced atomically, and none is ever unpickled."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel
from torch import Tensor

from qdgan.data.corpus import ORACLE_FILE
from qdgan.data.tokenizers import PretrainedTokenizer, Tokenizer
from qdgan.errors import InputError
from qdgan.models import Shape
from qdgan.outputs import replacing

FORMAT = 1
DESCRIPTION = "run.json"
TOKENIZER = "tokenizer.json"
HELD_OUT = "held-out.json"
FINGERPRINTS = "fingerprints.safetensors"
WEIGHTS = "weights.safetensors"
STATE = "state.safetensors"
VERDICTS = "verdicts.safetensors"
LOG = "log.jsonl"
ORACLE = ORACLE_FILE
MLE_START = "mle-start"  # a run of its own
FILES = (DESCRIPTION, TOKENIZER, HELD_OUT, FINGERPRINTS, WEIGHTS, STATE, VERDICTS, LOG, ORACLE, MLE_START)


class Description(BaseModel):
    format: int = FORMAT
    settings: dict[str, Any]  # with every choice made
    shape: Shape
    data_name: str
    data_digest: str
    finished: bool = False


class HeldOut(BaseModel):
    valid: list[str]
    test: list[str]
    prompts: dict[str, list[str]] = {}  # of "valid" and "test", where these are replies
    verdicts: dict[str, list[str]] = {}


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def holds_run(self) -> bool:
        """Part of a run counts too: it may be all that is left."""
        return any(map(self.has, FILES))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock if the process is killed."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{self.path} is being trained right now. Wait, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written: {error.strerror}. Mend that, or choose another --out."
            ) from None
        with lock:
            yield

    def _replacing(self, name: str) -> AbstractContextManager[Path]:
        return replacing(self.path / name, "Mend that and run again; `qdgan train` needs --resume.")

    def write(self, name: str, content: str) -> None:
        with self._replacing(name) as partial:
            partial.write_bytes(content.encode())

    def write_tensors(self, name: str, tensors: dict[str, Tensor], notes: str = "") -> None:
        tensors = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        metadata = {"notes": notes, "crc32": checksum(tensors, notes)}
        with self._replacing(name) as partial:
            safetensors.torch.save_file(tensors, partial, metadata)

    def write_description(self, description: Description) -> None:
        self.write(DESCRIPTION, description.model_dump_json(indent=2) + "\n")

    def write_log(self, log: list[dict[str, Any]]) -> None:
        self.write(LOG, "".join(json.dumps(entry) + "\n" for entry in log))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Whatever goes wrong inside means that this file is damaged."""
        try:
            yield self.path / name
        except InputError:
            raise
        except Exception as error:  # each parser has errors of its own, and `tokenizers` only the base class
            cause = f"damaged ({' '.join(str(error).split()):.120})" if self.has(name) else "missing"
            raise InputError(
                f"{self.path / name} is {cause}. Restore it from a copy, or train again into a new folder."
            ) from error

    def read[T](self, name: str, parse: Callable[[str], T]) -> T:
        with self.reading(name) as path:
            return parse(path.read_text(encoding="utf-8"))

    def read_tensors(self, name: str, *, mapped: bool = False) -> tuple[dict[str, Tensor], str]:
        """`mapped` tensors hold the file open, so they are for copying from."""
        with self.reading(name) as path, safetensors.safe_open(path, "pt") as file:
            tensors = {key: file.get_tensor(key).to(copy=not mapped) for key in file.offset_keys()}
            metadata = file.metadata()
            if metadata["crc32"] != checksum(tensors, metadata["notes"]):
                raise ValueError("its checksum is wrong")
            return tensors, metadata["notes"]

    def read_description(self) -> Description:
        if not self.holds_run():
            cause = "is not a run" if self.path.exists() else "does not exist"
            raise InputError(f"{self.path} {cause}. Give the folder that `qdgan train` had as --out.")
        if (found := self.read(DESCRIPTION, lambda text: int(json.loads(text)["format"]))) > FORMAT:
            raise InputError(f"{self.path} has format {found}, from a newer qdgan. Upgrade qdgan to open it.")
        return self.read(DESCRIPTION, Description.model_validate_json)

    def read_tokenizer(self, shape: Shape) -> Tokenizer:
        source, end = shape.source, shape.end
        if source is None or end is None:
            return self.read(TOKENIZER, Tokenizer.from_json)
        return self.read(TOKENIZER, lambda text: PretrainedTokenizer(text, end, source.unknown))

    def why_no_weights(self) -> str:
        if not (self.has(LOG) and "collapsed" in self.read_log()[-1]):
            return f"{self.path} has no weights yet. Run `qdgan train` again with --resume."
        start = f", and --init {self.path / MLE_START}" * self.has(MLE_START)
        return (
            f"{self.path} has no healthy weights: it collapsed in its first epoch. Train into a new folder "
            f"with a lower --learning-rate{start}."
        )

    def read_log(self) -> list[dict[str, Any]]:
        return self.read(LOG, lambda text: [json.loads(line) for line in text.strip().split("\n")])


def kept_entry(log: list[dict[str, Any]]) -> dict[str, Any]:
    """The log's entry for the weights that the run holds. Empty if there are none."""
    return next((entry for entry in reversed(log) if entry.get("kept")), {})


def checksum(tensors: dict[str, Tensor], notes: str = "") -> str:
    crc = zlib.crc32(notes.encode())
    for key in sorted(tensors):
        crc = zlib.crc32(tensors[key].detach().cpu().flatten().view(torch.uint8).numpy().data, crc)
    return str(crc)
