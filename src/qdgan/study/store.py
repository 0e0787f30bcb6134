"""A study's folder. One SQLite file holds its texts and ratings."""

import json
import secrets
import sqlite3
import threading
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from os import PathLike, fspath
from os.path import relpath
from pathlib import Path
from typing import Any, NamedTuple

from qdgan.config import flag
from qdgan.errors import InputError
from qdgan.progress import say
from qdgan.study.design import Design, Options, design

FORMAT = 1
DATABASE, TOKEN = "study.sqlite", "token"
BEST, LONGEST_NAME = 5, 60
SCHEMA = (
    "CREATE TABLE study (question TEXT, notice TEXT, secret TEXT, sources TEXT, options TEXT)",
    "CREATE TABLE pages (page INTEGER PRIMARY KEY, prompt TEXT NOT NULL)",
    "CREATE TABLE texts (page INTEGER, system TEXT, text TEXT NOT NULL, PRIMARY KEY (page, system))",
    """CREATE TABLE ratings (
        rater TEXT, page INTEGER, system TEXT, rating INTEGER NOT NULL, time TEXT DEFAULT CURRENT_TIMESTAMP,
        PRIMARY KEY (rater, page, system)
    )""",
    f"PRAGMA user_version = {FORMAT}",
)


class Rating(NamedTuple):
    rater: str
    page: int
    system: str
    rating: int
    time: str  # UTC


class Study:
    """A rater's pages and texts are numbered in that rater's own order, which says nothing of the systems."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder, self.path, self.lock = Path(folder), Path(folder) / DATABASE, threading.Lock()

    @contextmanager
    def _database(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        """What is written inside this block is on the disk after it, or else not at all."""
        try:
            with self.lock:  # quicker than SQLite's own, for which threads poll
                address = f"{self.path.resolve().as_uri()}?mode={mode}"
                database = sqlite3.connect(address, timeout=30, uri=True)
                try:
                    database.execute("PRAGMA synchronous = EXTRA")
                    with database:
                        yield database
                finally:
                    database.close()
        except sqlite3.Error as error:
            raise OSError(
                f"{self.path} cannot be used: {error}. Mend that, or restore the file from a copy."
            ) from error

    def exists(self) -> bool:
        if not self.path.is_file():
            return False
        with self._database() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise InputError(f"{self.path} has format {found}, from a newer qdgan. Upgrade qdgan to open it.")
        return bool(found)

    def set_up(self, sources: Sequence[str | PathLike[str]], given: Mapping[str, Any]) -> None:
        """Make the study, or check that the one in the folder is what was asked for."""
        given = {k: fspath(v) if isinstance(v, PathLike) else v for k, v in given.items() if v is not None}
        paths, options = list(map(Path, sources)), Options.check(given)
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give a folder as --study.")
        # As seen from the study, so that they can move together.
        places = [relpath(path.resolve(), self.folder.resolve()) for path in paths]
        if self.exists():
            self._check_same(places, options)
            say(f"Going on with the texts and the {len(self.ratings()):,} ratings in {self.folder}.")
        elif paths:
            self._create(design(paths, options), places, options)
        else:
            raise InputError(f"{self.folder} holds no study. Name the runs or files of outputs to start one.")

    def _create(self, made: Design, places: list[str], options: Options) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        facts = made.question, made.notice, secrets.token_hex(), json.dumps(places), options.model_dump_json()
        texts = ((page, name, text) for name, own in made.texts.items() for page, text in enumerate(own))
        with self._database("rwc") as database:
            for statement in ("BEGIN IMMEDIATE", *SCHEMA):
                database.execute(statement)
            database.execute("INSERT INTO study VALUES (?, ?, ?, ?, ?)", facts)
            database.executemany("INSERT INTO pages VALUES (?, ?)", enumerate(made.prompts))
            database.executemany("INSERT INTO texts VALUES (?, ?, ?)", texts)

    def _check_same(self, places: list[str], options: Options) -> None:
        with self._database() as database:
            sources, stored = map(
                json.loads, database.execute("SELECT sources, options FROM study").fetchone()
            )
        remedy = f"Go on with `qdgan rate --study {self.folder}`, or choose another folder."
        if places and set(places) != set(sources):
            raise InputError(f"{self.folder} holds a study of other runs or files. {remedy}")
        for key, value in options.model_dump(exclude_unset=True).items():
            if value != stored.get(key):
                raise InputError(f"{self.folder} holds a study with another {flag(key)}. {remedy}")

    @cached_property
    def design(self) -> Design:
        if not self.exists():
            raise InputError(f"{self.folder} holds no study. Give the folder that `qdgan rate` had.")
        texts: dict[str, list[str]] = {}
        with self._database() as database:
            question, notice = database.execute("SELECT question, notice FROM study").fetchone()
            prompts = [prompt for (prompt,) in database.execute("SELECT prompt FROM pages ORDER BY page")]
            for system, text in database.execute("SELECT system, text FROM texts ORDER BY rowid"):
                texts.setdefault(system, []).append(text)
        return Design(question, notice, prompts, texts)

    @cached_property
    def secret(self) -> str:
        """Without it, nobody can work out a rater's order."""
        with self._database() as database:
            return str(database.execute("SELECT secret FROM study").fetchone()[0])

    @property
    def id(self) -> str:
        return _scrambled(self.secret).hex()[:16]

    def token(self) -> str:
        """Kept so that raters' links outlive a restart, and kept apart so that the data can be shared."""
        path = self.folder / TOKEN
        path.touch(0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe())
        return path.read_text().strip()

    def ratings(self, rater: str | None = None) -> list[Rating]:
        query, arguments = ("", []) if rater is None else ("WHERE rater = ?", [rater_name(rater)])
        with self._database() as database:
            rows = database.execute(f"SELECT * FROM ratings {query} ORDER BY rater, page, system", arguments)
            return [Rating(*row) for row in rows]

    def pages(self, rater: str) -> list[int]:
        """In this rater's order."""
        key = f"{self.secret} {rater_name(rater)}"
        return sorted(range(len(self.design.prompts)), key=lambda page: _scrambled(f"{key} {page}"))

    def systems(self, rater: str, page: int) -> list[str]:
        """In this rater's order on this page."""
        key = f"{self.secret} {rater_name(rater)} {page}"
        return sorted(self.design.texts, key=lambda system: _scrambled(f"{key} {system}"))

    def page_at(self, rater: str, place: int) -> int:
        if not 0 <= place < len(self.design.prompts):
            raise InputError(f"This study has {len(self.design.prompts):,} pages.")
        return self.pages(rater)[place]

    def rate(self, rater: str, place: int, slot: int, rating: int) -> None:
        """Of the text in `slot` on this rater's page at `place`. A later rating replaces an earlier one."""
        page = self.page_at(rater, place)
        if not 0 <= slot < len(self.design.texts) or not 0 <= rating <= BEST:
            raise InputError(f"A page has {len(self.design.texts)} texts, and a rating is from 0 to {BEST}.")
        row = rater_name(rater), page, self.systems(rater, page)[slot], rating
        with self._database() as database:
            database.execute("REPLACE INTO ratings (rater, page, system, rating) VALUES (?, ?, ?, ?)", row)


def rater_name(typed: str) -> str:
    """The same however a phone's keyboard capitalises or spaces it."""
    name = " ".join(unicodedata.normalize("NFKC", typed).lower().split())
    if not 1 <= len(name) <= LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise InputError(f"Give a name of 1 to {LONGEST_NAME} characters.")
    return name


def _scrambled(key: str) -> bytes:
    """Unlike a library's shuffle, this cannot change between versions in the middle of a study."""
    return sha256(key.encode()).digest()
