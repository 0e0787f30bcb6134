"""The playground and the rating study, as pages and JSON interfaces."""

from collections.abc import Sequence
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

from qdgan.errors import InputError
from qdgan.progress import say

if TYPE_CHECKING:
    from qdgan.runs import Runs

LOOPBACK = "127.0.0.1"


def serve(runs: Runs, *, host: str = LOOPBACK, port: int = 8000, allow_hosts: Sequence[str] = ()) -> None:
    """Serve the playground and its JSON interface for these runs, until Ctrl-C."""
    _check_extra()
    from qdgan.web.playground import playground_app
    from qdgan.web.server import Listener

    with Listener(host, port, allow_hosts) as listener:
        listener.serve(playground_app(runs))


def rate(
    sources: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    *,
    study: str | PathLike[str],
    host: str = LOOPBACK,
    port: int = 8001,
    allow_hosts: Sequence[str] = (),
    **options: Any,
) -> None:
    """Serve a blind study of runs and files of outputs, kept in the folder `study`, until Ctrl-C.

    `options` are the command's, such as `n`, `input`, `references` and `question`.
    """
    _check_extra()
    from qdgan.study.store import Study
    from qdgan.web.rating import rating_app
    from qdgan.web.server import Listener

    with Listener(host, port, allow_hosts) as listener:
        opened = Study(study)
        opened.set_up([sources] if isinstance(sources, str | PathLike) else sources, options)
        design = opened.design
        say(f"{len(design.prompts):,} pages, each with a text of {', '.join(design.texts)}.")
        listener.serve(rating_app(opened), opened.token)


def _check_extra() -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The pages need the extra "web". Run: pip install "qdgan[web]"')
