"""The π paper's COCO corpus (section 4.1.2), from the official captions."""

import json
import re
import unicodedata
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from qdgan.data.files import decode
from qdgan.data.published import Paper, Preparation, Summary
from qdgan.errors import InputError

PAPER = Paper(source=400_000, min_count=10, sizes=(75_000, 5000, 5000))  # about the captions of train2014
LONGEST = 32  # tokens
# As in the Penn Treebank: "man 's", "is n't", "close-up", "3.5".
CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))\b")
TOKEN = re.compile(r"'(?:s|re|ve|ll|d|m)\b|\w+(?:(?:[-']|(?<=\d)[.,:](?=\d))\w+)*|\S")
REMEDY = "Give COCO's captions_train2014.json, or the annotations folder that holds it."

File = str | PathLike[str]


def prepare_coco(
    source: File | Sequence[File], out: File, *, seed: int = 0, min_count: int | None = None
) -> Summary:
    """Write `train.txt`, `valid.txt` and `test.txt` from files of captions, or the folder that holds them.

    A caption is dropped if it has a word with fewer than `min_count` uses, or more than 32 tokens.
    """
    preparation = Preparation(PAPER, Path(out), seed, min_count)
    sources = [source] if isinstance(source, str | PathLike) else source
    files = [file for path in sources for file in _files(Path(path))]
    preparation.take(tokenized(caption) for file in files for caption in _captions(file))
    rare = preparation.rare_words()
    preparation.keep((rare.isdisjoint(text.split()) for text in preparation.texts), "a rare word")
    preparation.keep((len(text.split()) <= LONGEST for text in preparation.texts), f"over {LONGEST} tokens")
    return preparation.finish(sources)


def tokenized(caption: str) -> str:
    plain = unicodedata.normalize("NFC", caption).lower().replace("’", "'")
    return " ".join(TOKEN.findall(CLITIC.sub(r" \1", plain)))


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is an archive. Unpack it, and give the annotations folder.")
    if not path.is_dir():
        return [path]
    found = [
        file
        for folder in (path, path / "annotations")
        for ending in ("json", "json.gz")
        for file in folder.glob(f"captions*.{ending}", case_sensitive=False)
    ]
    if not found:
        raise InputError(f"{path} has no file named captions_*.json. {REMEDY}")
    return sorted(found)


def _captions(path: Path) -> list[str]:
    try:
        content = json.loads(decode(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: this is not JSON, or it is cut short ({error.msg}). {REMEDY}"
        ) from None
    annotations = content.get("annotations") if isinstance(content, dict) else None
    if not isinstance(annotations, list):
        raise InputError(f'{path} has no list of "annotations". {REMEDY}')
    for number, annotation in enumerate(annotations, 1):
        if not (isinstance(annotation, dict) and isinstance(annotation.get("caption"), str)):
            raise InputError(f'{path}: annotation {number} has no "caption". {REMEDY}')
    return [annotation["caption"] for annotation in annotations]
