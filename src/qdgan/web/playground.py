"""The playground's server: its JSON interface, and one queue for all the work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, Field

from qdgan.config import LARGEST_VOCABULARY
from qdgan.errors import InputError, suggest
from qdgan.metrics import References, Score, score
from qdgan.metrics.catalog import find
from qdgan.progress import hushed
from qdgan.runs import Runs, load_all
from qdgan.web.exhibits import MOST_TEXTS, TEMPERATURES, Exhibit, exhibits
from qdgan.web.server import Body, application

MOST_BYTES, MOST_WAITING = 8_000_000, 200
LONGEST_PROMPT, LONGEST_SCORED, MOST_SCORED, MOST_METRICS = 100_000, 20_000, 100_000, 32

Name = Annotated[str, Field(max_length=1000)]
RunName = Annotated[Name, Field(description="One of the names in /api/runs.")]
Scored = Annotated[list[Annotated[str, Field(max_length=LONGEST_SCORED)]], Field(max_length=MOST_SCORED)]


class GenerateRequest(Body):
    run: RunName | None = Field(None, description="It may be left out where only one is served.")
    n: int | None = Field(None, ge=1, le=MOST_TEXTS, description="By default 10, or one reply.")
    temperature: float | None = Field(None, ge=1e-6, le=1e6, description="1; for replies, beam search.")
    seed: int | None = Field(None, ge=0, lt=2**63, description="The same seed gives the same texts.")
    prompt: str | None = Field(None, max_length=LONGEST_PROMPT, description="To continue, or to reply to.")
    verdict: Name | None = Field(None, description="Write reasons for this one, not the predicted one.")
    top_k: int | None = Field(None, ge=1, le=LARGEST_VOCABULARY)
    top_p: float | None = Field(None, gt=0, le=1)


class Generated(BaseModel):
    texts: list[str]


class ScoreRequest(Body):
    texts: Scored
    references: Scored | None = None
    run: RunName | None = Field(None, description="Its test texts, in place of `references`.")
    verdicts: Scored | None = Field(None, description="One for each reference.")
    metrics: list[Name] | None = Field(None, max_length=MOST_METRICS, description="None that loads a model.")
    paired: bool = False
    tokenizer: Name = "words"


class PointRequest(Body):
    run: RunName
    temperature: float


class Queue:
    """One job at a time, on one thread: each uses every core, and Numba's kernels cannot run side by side."""

    def __init__(self) -> None:
        self.worker, self.turn, self.waiting = ThreadPoolExecutor(1), asyncio.Lock(), 0

    async def do[T](self, request: Request, job: Callable[[], T]) -> T:
        if self.waiting >= MOST_WAITING:
            raise HTTPException(429, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
        self.waiting += 1
        try:
            async with self.turn:
                if await request.is_disconnected():
                    raise HTTPException(408, "Nobody is waiting for the answer.")
                return await asyncio.wrap_future(self.worker.submit(hushed()(job)))
        finally:
            self.waiting -= 1


def playground_app(runs: Runs) -> FastAPI:
    app, queue = application("qdgan playground", "playground.html", MOST_BYTES), Queue()
    shown = exhibits(load_all(runs))
    described = queue.worker.submit(hushed()(_prepared), list(shown.values())).result()

    def named(name: str | None) -> Exhibit:
        if name is None and len(shown) == 1:
            return next(iter(shown.values()))
        if name not in shown:
            raise HTTPException(404, f"No run of that name is served. {suggest(name or '', shown)}")
        return shown[name]

    def job_for(asked: GenerateRequest) -> Callable[[], list[str]]:
        exhibit = named(asked.run)
        exhibit.check(asked.n, asked.verdict)
        if exhibit.run.replies and not (asked.prompt or "").strip():
            raise InputError("prompt: This run replies to a prompt. Give one.")
        return lambda: exhibit.run.generate(**asked.model_dump(exclude={"run"}))

    @app.get("/api/runs")
    async def served() -> dict[str, Any]:
        """The runs, and the temperatures that /api/point takes."""
        return {"runs": described, "temperatures": TEMPERATURES}

    @app.post("/api/generate")
    async def generate(asked: GenerateRequest, request: Request) -> Generated:
        """The texts of `qdgan generate`."""
        return Generated(texts=await queue.do(request, job_for(asked)))

    @app.post("/api/samples")
    async def samples(asked: GenerateRequest, request: Request) -> dict[str, Any]:
        """Those texts, with which are `copies` of training texts, their `figures`, and any `verdict`."""
        job = job_for(asked)
        return await queue.do(request, lambda: named(asked.run).annotated(job(), asked.prompt))

    @app.post("/api/point")
    async def point(asked: PointRequest, request: Request) -> dict[str, float]:
        """A run's quality and diversity at one temperature."""
        exhibit = named(asked.run)
        return await queue.do(request, lambda: exhibit.point(asked.temperature))

    @app.post("/api/score")
    async def scores(asked: ScoreRequest, request: Request) -> dict[str, Score]:
        """What `qdgan score --json` prints."""
        for name in asked.metrics or []:
            if find(name)[0].model or name == "verdict-agreement":
                raise InputError(f"{name} needs a model, which no request may load. Use `qdgan score`.")
        if asked.run is not None and asked.references is not None:
            raise InputError("Give references or a run, not both.")
        if asked.verdicts is not None and asked.references is None:
            raise InputError("verdicts belong to references. Give both.")
        references = None if asked.run is None else named(asked.run).yardstick.references
        if asked.references is not None:
            references = References(asked.references, asked.verdicts)
        options = asked.model_dump(include={"metrics", "paired", "tokenizer"})
        return await queue.do(request, lambda: score(asked.texts, references, **options))

    return app


def _prepared(shown: list[Exhibit]) -> list[dict[str, Any]]:
    """Also loads the compiled kernels, so that the first visitor does not wait for them."""
    for exhibit in shown:
        if not exhibit.is_slow:
            exhibit.point(1.0)
    return [exhibit.describe(number) for number, exhibit in enumerate(shown)]
