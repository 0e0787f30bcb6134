"""Collect posts of r/AmITheAsshole, their verdicts and their top comments, with PRAW."""

import io
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qdgan.data.aita import DELETED, MODERATOR, REMOVED, Post, verdict_of
from qdgan.data.columns import Column
from qdgan.data.files import read_texts
from qdgan.data.spreadsheets import write_table
from qdgan.errors import InputError, suggest
from qdgan.progress import progress, say

SUBREDDIT = "AmItheAsshole"
CREDENTIALS = ("REDDIT_CLIENT_ID", "REDDIT_CLIENT_SECRET")
LISTINGS = ("top", "hot", "new", "controversial")
LISTING_LENGTH = 1000  # Reddit's limit
IDS_AT_ONCE = 100
COMMENTS = 20  # the best ones, among which the top comment is sought
MOST_REFUSALS, LONGEST_WAIT = 5, 600  # in a row; in seconds
POST_ID = re.compile(r"(?:t3_|.*/comments/|.*redd\.it/)?([0-9a-z]{1,13})(?:[/?].*)?", re.IGNORECASE)
MENTION = re.compile(r"(?<![^\W_])((?:u|user)(?:/|%2F)|to=)[\w\\-]{3,40}", re.IGNORECASE)


def collect_reddit(
    out: str | PathLike[str],
    *,
    ids: str | PathLike[str] | None = None,
    listings: Sequence[str] = ("top",),
    limit: int = LISTING_LENGTH,
) -> Path:
    """Write the posts of the file `ids`, or up to `limit` of each listing, as CSV or JSON Lines.

    A journal beside `out` records each post once it is fetched, so a later call goes on from there.
    """
    out = Path(out)
    journal = out.with_name(f"{out.name}.journal")
    if unknown := [name for name in listings if name not in LISTINGS]:
        raise InputError(f"There is no listing {unknown[0]!r}. {suggest(unknown[0], LISTINGS)}")
    if not 1 <= limit <= LISTING_LENGTH:
        raise InputError(f"A listing gives 1 to {LISTING_LENGTH:,} posts, not {limit}. For more, give --ids.")
    if out.exists() and not journal.exists():
        raise InputError(f"{out} exists already, and has no journal to go on from. Choose another --out.")
    wanted, reddit = None if ids is None else _read_ids(ids), _connect()
    from prawcore import PrawcoreException

    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{journal}.lock", timeout=0), journal.open("a+b") as file:
            done = _read_journal(file, journal)
            try:
                for entry in _entries(reddit, wanted, listings, limit, done):
                    file.write(json.dumps(entry).encode() + b"\n")
                    file.flush()
                    done[entry["id"]] = entry
            finally:
                _write(out, list(done.values()))
    except Timeout:
        raise InputError(f"{out} is being collected right now. Wait, or choose another --out.") from None
    except PrawcoreException as error:
        # Only the kind of error is shown, since a request can hold the credentials.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"Reddit answered with status {status}" if status else "Reddit cannot be reached"
        remedy = f"Check {' and '.join(CREDENTIALS)}" if status in (200, 401, 403) else "Check the connection"
        raise InputError(f"{cause}. {remedy}, and run the same command to go on.") from None
    return out


def _connect() -> Any:
    try:
        import praw
    except ImportError:
        raise InputError('This needs the extra "reddit". Run: pip install "qdgan[reddit]"') from None
    if missing := [name for name in CREDENTIALS if not os.environ.get(name)]:
        raise InputError(f"Set {' and '.join(missing)} in the environment, from reddit.com/prefs/apps.")
    client, secret = (os.environ[name] for name in CREDENTIALS)
    agent = os.environ.get("REDDIT_USER_AGENT", "script:qdgan:0.1")
    reddit = praw.Reddit(client_id=client, client_secret=secret, user_agent=agent, check_for_updates=False)
    reddit.read_only = True
    return reddit


def _read_ids(file: str | PathLike[str]) -> list[str]:
    ids = []
    for number, text in enumerate(
        read_texts(Path(file), Column(usual="id", option="a header that reads id")), 1
    ):
        if not (found := POST_ID.fullmatch(text)):
            raise InputError(
                f"{file}, entry {number}: {text!r:.60} is no post's id or link. Give one a line."
            )
        ids.append(found[1].lower())
    return [each for each in dict.fromkeys(ids) if each != "id"]


def _read_journal(file: io.BufferedRandom, path: Path) -> dict[str, dict[str, str]]:
    file.seek(0)
    lines = file.read().split(b"\n")
    file.truncate(file.tell() - len(lines.pop()))  # a line that a kill cut short
    try:
        return {entry["id"]: entry for entry in map(json.loads, lines)}
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. Restore it from a copy, or choose another --out.") from None


def _entries(
    reddit: Any, ids: list[str] | None, listings: Sequence[str], limit: int, done: dict[str, dict[str, str]]
) -> Iterator[dict[str, str]]:
    posts: dict[str, Any] = {}
    if ids is None:
        subreddit = reddit.subreddit(SUBREDDIT)
        for name in listings:
            listed = _patiently(lambda name=name: list(getattr(subreddit, name)(limit=limit)))  # type: ignore[misc]
            posts |= {post.id: post for post in listed}
    # A post gets its verdict only after some hours, so one without is looked at again.
    settled = {key for key, entry in done.items() if entry.get("skipped") != "no verdict"}
    todo = [each for each in (posts if ids is None else ids) if each not in settled]
    with progress(len(todo), "Collecting", "posts") as bar:
        for first in range(0, len(todo), IDS_AT_ONCE):
            chunk = todo[first : first + IDS_AT_ONCE]
            if ids is not None:
                posts = _patiently(partial(_look_up, reddit, chunk))
            for each in chunk:
                found = _patiently(partial(_post, posts[each])) if each in posts else "not found"
                yield {"id": each, "skipped": found} if isinstance(found, str) else found._asdict()
                bar.update()


def _look_up(reddit: Any, ids: list[str]) -> dict[str, Any]:
    return {post.id: post for post in reddit.info(fullnames=[f"t3_{each}" for each in ids])}


def _post(post: Any) -> Post | str:
    """Or why it is skipped."""
    from praw.models import Comment
    from prawcore import Forbidden, NotFound, UnavailableForLegalReasons

    if (verdict := verdict_of((post.link_flair_text or "").strip())) is None:
        return "no verdict"
    if DELETED.fullmatch(post.selftext) or REMOVED.fullmatch(post.selftext):
        return "deleted or removed"
    post.comment_sort, post.comment_limit = "top", COMMENTS
    try:
        comments = [comment for comment in post.comments.list() if isinstance(comment, Comment)]
    except Forbidden, NotFound, UnavailableForLegalReasons:
        return "not found"
    members = [
        comment
        for comment in comments
        if comment.is_root
        and not (comment.stickied or comment.distinguished or MODERATOR.search(comment.body))
        if not (DELETED.fullmatch(comment.body) or REMOVED.fullmatch(comment.body))
    ]
    if not members:
        return "no comment"
    top = max(members, key=lambda comment: comment.score)
    names = [str(thing.author) for thing in (post, *comments) if thing.author]
    title, body, comment = (_anonymous(text, names) for text in (post.title, post.selftext, top.body))
    return Post(post.id, title, body, comment, verdict)


def _anonymous(text: str, names: list[str]) -> str:
    text = MENTION.sub(r"\1someone", text)
    for name in names:
        spelt = r"\\?".join(map(re.escape, name))  # Markdown may escape any sign
        text = re.sub(rf"(?<![^\W_]){spelt}(?![^\W_])", "someone", text, flags=re.IGNORECASE)
    return text


def _patiently[T](request: Callable[[], T]) -> T:
    """PRAW paces itself by Reddit's headers, but gives up when a request is refused for its rate."""
    from prawcore import TooManyRequests

    for _ in range(MOST_REFUSALS):
        try:
            return request()
        except TooManyRequests as error:
            seconds = min(float(error.retry_after or 60), LONGEST_WAIT)
            say(f"Reddit asks for fewer requests. Waiting {seconds:g} s.")
            time.sleep(seconds)
    return request()


def _write(out: Path, entries: list[dict[str, str]]) -> None:
    posts = [entry for entry in entries if "skipped" not in entry]
    if not entries:
        return
    write_table(out, Post._fields, (list(post.values()) for post in posts))
    skipped = Counter(entry["skipped"] for entry in entries if "skipped" in entry)
    say(
        f"{out} holds {len(posts):,} posts."
        + "".join(f" Skipped {n:,}: {why}." for why, n in skipped.items())
    )
