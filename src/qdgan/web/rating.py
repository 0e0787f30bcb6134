"""The rating study's server. No system's name, and no number that stands for one, leaves it."""

from collections import Counter

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

from qdgan.study.store import LONGEST_NAME, Study
from qdgan.web.server import Body, application

MOST_BYTES = 10_000


class Rater(Body):
    rater: str = Field(max_length=4 * LONGEST_NAME)
    study: str | None = Field(None, description="Its id, so that no other study takes this request.")


class PageRequest(Rater):
    place: int | None = Field(None, description="From 0, in this rater's order; else the first unfinished.")


class RatingRequest(Rater):
    place: int
    slot: int = Field(description="Of the text on that page, from 0.")
    rating: int


class About(BaseModel):
    id: str
    question: str
    notice: str
    pages: int
    texts: int = Field(description="On each page.")


class Page(BaseModel):
    place: int
    prompt: str
    texts: list[str]
    ratings: list[int | None]
    rated: int = Field(description="By this rater, on all pages.")


def rating_app(study: Study) -> FastAPI:
    app, design = application("qdgan rating study", "rating.html", MOST_BYTES), study.design

    def check(asked: Rater) -> None:
        if asked.study not in (None, study.id):
            raise HTTPException(409, "Another study is served here now. Load this page again.")

    @app.get("/api/study")
    def about() -> About:
        pages, texts = len(design.prompts), len(design.texts)
        return About(id=study.id, question=design.question, notice=design.notice, pages=pages, texts=texts)

    @app.post("/api/page")
    def page(asked: PageRequest) -> Page:
        check(asked)
        ratings, place = study.ratings(asked.rater), asked.place
        if place is None:
            counts, order = Counter(row.page for row in ratings), study.pages(asked.rater)
            place = next((i for i, page in enumerate(order) if counts[page] < len(design.texts)), 0)
        number = study.page_at(asked.rater, place)
        systems = study.systems(asked.rater, number)
        given = {row.system: row.rating for row in ratings if row.page == number}
        return Page(
            place=place,
            prompt=design.prompts[number],
            texts=[design.texts[system][number] for system in systems],
            ratings=[given.get(system) for system in systems],
            rated=len(ratings),
        )

    @app.post("/api/rating")
    def rating(given: RatingRequest) -> dict[str, bool]:
        """It answers once the rating is on the disk."""
        check(given)
        study.rate(given.rater, given.place, given.slot, given.rating)
        return {"saved": True}

    return app
