"""Every rating here is simulated."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from qdgan.study.store import Study

PAGES, MARKUP = 3, "<img src=x onerror=window.hit=1>"
WORTH = {"alpha": 1, "beta": 3, "real": 5}


@pytest.fixture
def start(command, tmp_path):
    """A text ends with the rating that it deserves."""
    for name, worth in WORTH.items():
        (tmp_path / f"{name}.txt").write_text("".join(f"{MARKUP} on {i} is {worth}\n" for i in range(PAGES)))
    (tmp_path / "posts.txt").write_text("".join(f"<b>post {i}</b>\n" for i in range(PAGES)))
    *systems, real = (tmp_path / f"{name}.txt" for name in WORTH)
    options = ["--input", tmp_path / "posts.txt", "--references", real, "--study", tmp_path / "study"]
    return lambda *further, port=0: command("rate", *systems, *options, *further, port=port)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study")


def enter(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def test_a_study_by_keyboard_is_blind_and_can_be_left(start, study, visit):
    _, address = start()
    page, received = visit(address), []

    def record(route):
        response = route.fetch()
        received.append(f"{response.url} {response.headers} {response.text()}")
        route.fulfill(response=response)

    expect(page.get_by_label("Your name")).to_be_visible()
    page.route("**", record)
    page.reload()
    enter(page, "Rater One")
    for place in range(PAGES):
        expect(page.locator("#place")).to_have_text(f"Page {place + 1} of {PAGES}")
        number = re.fullmatch(r"<b>post (\d)</b>", page.locator("#prompt").inner_text())[1]
        page.keyboard.press("Enter")  # nothing is rated yet, so the page stays
        for text in page.locator("#texts .text").all_inner_texts():
            assert text.startswith(f"{MARKUP} on {number}")
            page.keyboard.press(text[-1])
        page.keyboard.press("Enter")
        if place == 0:
            expect(page.locator("#place")).to_have_text(f"Page 2 of {PAGES}")
            page.reload()
    expect(page.get_by_text("All 9 of your ratings are saved.")).to_be_visible()
    assert {(row.rater, row.system, row.rating) for row in study.ratings()} == {
        ("rater one", *pair) for pair in WORTH.items()
    }
    assert page.evaluate("window.hit") is None
    assert len(received) > 20
    assert not re.search(r"alpha|beta|\breal\b", " ".join(received))


def test_a_phone_with_a_token_outlives_the_server(start, study, visit):
    server, address = start("--allow-host", "lab.example")
    assert httpx2.get(address.partition("?")[0], trust_env=False).status_code == 401
    page = visit(address, phone=True)
    enter(page, "two")
    cards = page.locator("#texts section")
    cards.nth(0).get_by_role("button", name="4").tap()
    expect(cards.nth(0)).to_contain_text("Saved")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    server.kill()
    server.wait()
    cards.nth(1).get_by_role("button", name="0").tap()
    cards.nth(0).get_by_role("button", name="2").tap()
    expect(cards.nth(0)).to_contain_text("2 is not saved")
    page.get_by_role("button", name="Not you?").tap()  # which must not drop them
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    expect(cards.nth(1).get_by_role("button", pressed=True)).to_have_count(0)
    assert start("--allow-host", "lab.example", port=urlsplit(address).port)[1] == address
    page.get_by_role("button", name="Try again").tap()
    expect(page.get_by_text("Saved", exact=True)).to_have_count(2)

    other = visit(address)
    enter(other, " TWO ")
    other.get_by_role("button", name="Yes, go on").click()
    expect(other.get_by_role("button", pressed=True)).to_have_text(["2", "0"])


def test_a_kill_loses_no_acknowledged_rating(start, study):
    (server, address), acknowledged, enough = start(), [], threading.Event()
    client = httpx2.Client(base_url=address, trust_env=False, timeout=60)

    def rate(number):
        with suppress(httpx2.TransportError):
            for turn, place, slot in product(range(100), range(PAGES), range(3)):
                given = {
                    "rater": f"{number} {turn}",
                    "place": place,
                    "slot": slot,
                    "rating": (turn + slot) % 6,
                }
                client.post("/api/rating", json=given).raise_for_status()
                acknowledged.append(given.values())
                if len(acknowledged) >= 200:
                    enough.set()

    with client, ThreadPoolExecutor(20) as pool:
        raters = pool.map(rate, range(20))
        enough.wait(60)
        server.kill()
        list(raters)
    stored = {row[:4] for row in study.ratings()}
    assert 200 <= len(acknowledged) <= len(stored) <= len(acknowledged) + 20
    for rater, place, slot, rating in acknowledged:
        page = study.page_at(rater, place)
        assert (rater, page, study.systems(rater, page)[slot], rating) in stored


def test_bad_ratings_and_other_sites_are_refused(start, study):
    good = {"rater": "three", "place": 0, "slot": 0, "rating": 5}
    with httpx2.Client(base_url=start()[1], trust_env=False) as client:
        for bad in {"rating": 6}, {"rating": -1}, {"rating": 2.5}, {"slot": -1}, {"place": 3}, {"rater": " "}:
            assert client.post("/api/rating", json=good | bad).status_code == 422
        assert client.post("/api/rating", json=good | {"rater": "x" * 20_000}).status_code == 413
        assert client.post("/api/rating", json=good | {"study": "another"}).status_code == 409
        for headers in {"Origin": "http://other.example"}, {"Host": "other.example"}:
            assert client.post("/api/rating", json=good, headers=headers).status_code == 403
    assert study.ratings() == []
