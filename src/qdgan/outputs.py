"""Writing files so that a kill or a full disk leaves the old content or the new, never a part."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from qdgan.errors import InputError

PARTIAL = ".partial"


@contextmanager
def replacing(
    path: Path, remedy: str = "Mend that, or choose another place.", *, new: bool = False
) -> Iterator[Path]:
    """Where to write a file, or make a folder, that takes the place of `path` once the block has ended.

    A folder that exists keeps its other files. With `new`, it must have none of the same name.
    """
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe, or /dev/null
            yield path
            return
        target = path.resolve()  # a link stays a link
        with _scratch(target) as scratch:
            # A level down, since some libraries write further files beside the one that they are asked for.
            partial = scratch / target.name
            yield partial
            if new:  # another process may have been quicker
                refuse_existing(path, [file.name for file in partial.iterdir()])
            _settle(partial, target)
    except BrokenPipeError:
        raise
    except Exception as error:
        # safetensors and tokenizers report the system's errors in types of their own.
        number = re.search(r"\(os error (\d+)\)", str(error))
        if not (number or isinstance(error, OSError)):
            raise
        if any(folder.suffix == PARTIAL for folder in path.parents):
            raise  # the block around this one knows the name that the user gave
        cause = os.strerror(int(number[1])) if number else getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written: {cause}. {remedy}") from None


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines)


def refuse_existing(folder: Path, names: Iterable[str] | None = None) -> None:
    """Before any work, if writing these files would overwrite one. Without `names`, any file counts."""
    if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise InputError(f"{file} is a file. Give a folder as --out.")
    for path in folder.glob("*") if names is None else map(folder.joinpath, names):
        if path.exists() and path.suffix != PARTIAL:
            raise InputError(f"{path} exists already. Choose another --out.")


@contextmanager
def _scratch(target: Path) -> Iterator[Path]:
    """A hidden folder on the same disk. Those that killed writers of `target` have left are removed."""
    prefix, home = f".{target.name:.40}.", target if target.is_dir() else target.parent
    home.mkdir(parents=True, exist_ok=True)
    for left in home.glob(f"{glob.escape(prefix)}*-*{PARTIAL}"):
        owner = left.name.removeprefix(prefix).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(PARTIAL, f"{prefix}{os.getpid()}-", home, True) as scratch:
        yield Path(scratch)


def _settle(partial: Path, target: Path) -> None:
    whole_folder = partial.is_dir()
    # safetensors leaves its files to their owner alone, so each gets the rights of one made here.
    with tempfile.TemporaryDirectory(dir=partial.parent) as place:
        (plain := Path(place, "plain")).touch()
        mode = (target if target.is_file() else plain).stat().st_mode
    for file in filter(Path.is_file, partial.rglob("*") if whole_folder else [partial]):
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())
        with suppress(PermissionError):  # some disks have no rights
            file.chmod(mode)
    if whole_folder and target.is_dir():
        for file in sorted(partial.iterdir()):
            file.replace(target / file.name)
    else:
        partial.replace(target)
