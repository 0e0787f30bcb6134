"""The texts on which the metrics are timed: short captions and long replies."""

from timing import corpora

from qdgan.data.files import read_texts


def captions() -> list[str]:
    return read_texts(corpora() / "coco/train.txt")


def replies() -> list[str]:
    """The paper's 998 test replies, its 998 validation replies, and then all others that were not deleted."""
    folder = corpora() / "aita"
    held_out = [read_texts(folder / f"paper_{part}.csv", "comments") for part in ("test", "valid")]
    others = [text for text in read_texts(folder / "train_raw.csv", "comment") if not text.startswith("[")]
    return [*held_out[0], *held_out[1], *others]


def posts() -> list[str]:
    folder = corpora() / "aita"
    return [text for part in ("test", "valid") for text in read_texts(folder / f"paper_{part}.csv")]


def two_sets(texts: list[str], count: int) -> tuple[list[str], list[str]]:
    """The first `count` texts and the next; or the last, where there are too few for both."""
    return texts[:count], texts[: 2 * count][-count:]
