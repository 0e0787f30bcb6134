"""ADRAGGAN's recipe: posts and top comments of r/AmITheAsshole, cleaned and split."""

import html
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from qdgan.data.columns import NoSuchColumn
from qdgan.data.corpus import FEWEST_TEXTS, RECIPE_FILE
from qdgan.data.files import read_columns
from qdgan.data.fingerprints import fingerprints
from qdgan.data.labels import VERDICTS, plain_label
from qdgan.data.prompts import with_question
from qdgan.data.spreadsheets import from_text
from qdgan.errors import InputError
from qdgan.outputs import refuse_existing, replacing, write_lines

QUESTION = "Am I the asshole?"
RECIPE = f"""\
prompt-column = "prompt"
reply-column = "reply"
verdict-column = "verdict"
question = "{QUESTION}"
no-repeat-ngram = 3
notice = "These replies imitate the style of a forum. They are not advice."
"""
FLAIRS = {"not the a-hole": "NTA", "asshole": "YTA", "no a-holes here": "NAH", "everyone sucks": "ESH"}
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 998
SHORTEST_BODY = 100  # characters; a shorter one, such as "see title", does not identify a post
OPENING = 300  # characters that stay the same when a post is edited, as edits go at its end

DELETED = re.compile(r"\[ ?deleted( by user)? ?\]", re.IGNORECASE)
REMOVED = re.compile(r"\[ ?removed( by \w+)? ?\]", re.IGNORECASE)
MODERATOR = re.compile(
    r"If you want your comment to count toward judge?ment|\^AUTOMOD|I am a bot, and this action"
    r"|^\W*Your (post|comment) has been removed|^\W*Welcome to /?r/AmITheAsshole",
    re.IGNORECASE,
)
# Tools that wipe an account's history leave such a text in place of each comment.
OVERWRITTEN = re.compile(
    r"^Due to Spez attempting|mass deleted and anonymi[sz]ed|mass edited with", re.IGNORECASE
)

File = str | PathLike[str]


class Post(NamedTuple):
    id: str
    title: str
    body: str
    comment: str
    verdict: str

    @property
    def text(self) -> str:
        """Joined as in the paper's own held-out files."""
        return _plain(". ".join(filter(None, (self.title, self.body))))


@dataclass(frozen=True)
class Summary:
    """It prints as the paper's Table 1, with what was dropped and how the rest was split."""

    original: list[Post]
    cleaned: list[Post]
    dropped: Counter[str]
    parts: dict[str, list[Post]]

    def __str__(self) -> str:
        both = self.original, self.cleaned
        rows: list[Sequence[object]] = [
            ("", "original", "cleaned"),
            ("size", *(f"{len(posts):,}" for posts in both)),
            (
                "average text length, in words",
                *(f"{fmean(len(p.text.split()) for p in ps):.0f}" for ps in both),
            ),
            ("average comment length", *(f"{fmean(len(p.comment.split()) for p in ps):.0f}" for ps in both)),
            (),
            *((f"dropped: {why}", f"{count:,}") for why, count in self.dropped.most_common()),
            *([()] if self.dropped else []),
            ("", "posts", *VERDICTS),
        ]
        for part, posts in self.parts.items():
            counts = Counter(post.verdict for post in posts)
            rows.append((part, f"{len(posts):,}", *(f"{counts[v] / len(posts):.1%}" for v in VERDICTS)))
        return "\n".join("".join(f"{c:>10}" if i else f"{c:<32}" for i, c in enumerate(row)) for row in rows)


def prepare_aita(source: File, out: File, *, valid: File | None = None, test: File | None = None) -> Summary:
    """Write `train.jsonl`, `valid.jsonl` and `test.jsonl` with the columns prompt, reply and verdict.

    `source` has the columns id, title, body, comment and verdict. `valid` and `test` are the paper's held-out
    files, which are taken whole, in place of posts held out of `source`. Such a file as `source` is only
    converted, to `test.jsonl`.
    """
    out = Path(out)
    refuse_existing(out, (RECIPE_FILE, "train.jsonl", "valid.jsonl", "test.jsonl"))
    given = {
        part: _read_held_out(file) for part, file in (("valid", valid), ("test", test)) if file is not None
    }
    try:
        original = [
            Post(*map(from_text, row)) for row in zip(*read_columns(Path(source), Post._fields), strict=True)
        ]
    except NoSuchColumn as missing:
        try:
            original = _read_held_out(source)
        except NoSuchColumn:
            raise InputError(f"{missing} The columns should be {', '.join(Post._fields)}.") from None
        summary = Summary(original, original, Counter(), given | {"test": original})
    else:
        cleaned, dropped = _clean(original, [post for posts in given.values() for post in posts])
        if len(cleaned) < 2 * FEWEST_TEXTS:
            why = "".join(f"; {count:,} dropped: {reason}" for reason, count in dropped.most_common())
            raise InputError(
                f"{source} has only {len(cleaned)} usable posts{why}. Give {2 * FEWEST_TEXTS} or more."
            )
        summary = Summary(original, cleaned, dropped, _split(cleaned, given))
    with replacing(out, new=True) as folder:
        for part, posts in summary.parts.items():
            rows = (
                {"prompt": with_question(p.text, QUESTION), "reply": p.comment, "verdict": p.verdict}
                for p in posts
            )
            write_lines(folder / f"{part}.jsonl", map(json.dumps, rows))
        write_lines(folder / RECIPE_FILE, RECIPE.splitlines())
    return summary


def verdict_of(label: str) -> str | None:
    """From its abbreviation, or from the post's flair."""
    label = plain_label(label)
    return label.upper() if label.upper() in VERDICTS else FLAIRS.get(label)


def _read_held_out(file: File) -> list[Post]:
    columns = read_columns(
        Path(file), ["text", "comments", *(f"v_{verdict.lower()}" for verdict in VERDICTS)]
    )
    posts = []
    for number, (text, comment, *marks) in enumerate(zip(*columns, strict=True), 1):
        marked = [
            v for v, mark in zip(VERDICTS, marks, strict=True) if mark.lower() in ("1", "1.0", "1,0", "true")
        ]
        if len(marked) != 1:
            raise InputError(
                f"{file}, row {number}: {len(marked)} verdicts are marked. Put 1 under just one."
            )
        posts.append(Post("", "", text, comment, marked[0]))
    return posts


def _plain(text: str) -> str:
    """Reddit's exports keep HTML's escapes, and spaces of no width between paragraphs."""
    text = re.sub(r"&(?:amp;)?(#?\w+;)", lambda escape: html.unescape(f"&{escape[1]}"), text)
    text = unicodedata.normalize("NFC", text)
    return re.sub(r"\n\s*\n", "\n\n", text.replace("\u200b", "")).strip()


def _identities(post: Post) -> Iterator[str]:
    """A post is another's copy if they share any of these."""
    text = " ".join(post.text.casefold().split())
    yield text
    if len(post.body) > SHORTEST_BODY:
        yield " ".join(_plain(post.body).casefold().split())
        yield text[:OPENING]
    if post.id:
        yield post.id


def _clean(posts: list[Post], held_out: list[Post]) -> tuple[list[Post], Counter[str]]:
    theirs, seen = {key for post in held_out for key in _identities(post)}, set[str]()
    kept, dropped = [], Counter[str]()
    for post in posts:
        keys, verdict, comment = set(_identities(post)), verdict_of(post.verdict), _plain(post.comment)
        faults = {
            "deleted comment": DELETED.fullmatch(comment) or OVERWRITTEN.search(comment),
            "removed comment": REMOVED.fullmatch(comment),
            "moderator's comment": MODERATOR.search(comment),
            "deleted or removed post": DELETED.fullmatch(post.body) or REMOVED.fullmatch(post.body),
            "no text or no comment": not (post.text and comment),
            "no verdict": verdict is None,
            "duplicate": keys & seen,
            "in a held-out file": keys & theirs,
        }
        if why := next((why for why, found in faults.items() if found), None):
            dropped[why] += 1
        else:
            kept.append(post._replace(comment=comment, verdict=str(verdict)))
            seen |= keys
    return kept, dropped


def _split(posts: list[Post], given: dict[str, list[Post]]) -> dict[str, list[Post]]:
    """Each verdict has the same share of each part. The texts alone decide, not their order."""
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(posts))
    posts = [posts[row] for row in fingerprints([post.text for post in posts]).argsort()]
    sizes = {verdict: round(share * count) for verdict, count in Counter(p.verdict for p in posts).items()}
    sizes[max(sizes, key=sizes.__getitem__)] += not any(sizes.values())
    parts: dict[str, list[Post]] = {"train": [], "valid": [], "test": []}
    counts = Counter[str]()
    for post in posts:
        rank, size = counts[post.verdict], sizes[post.verdict]
        part = "valid" if rank < size else "test" if rank < 2 * size else "train"
        parts["train" if part in given else part].append(post)
        counts[post.verdict] += 1
    return parts | given
