import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import qdgan

MARKUP = "<img/src=x/onerror=window.hit=1>"


@pytest.fixture(scope="session")
def command():
    """Starts a `qdgan` server on a free port, and gives the process and the address that it printed."""
    started = []

    def start(*arguments, port=0):
        line = [sys.executable, "-m", "qdgan", *map(str, arguments), "--port", str(port)]
        started.append(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        with started[-1].stdout as printed:
            return started[-1], printed.readline().strip()

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def markup_run(tmp_path_factory):
    """It has so few texts to learn that it copies them."""
    texts = [f"{MARKUP} <b>{word}</b> &amp; =1+{number}" for word in "abcdefgh" for number in range(8)]
    out = tmp_path_factory.mktemp("runs") / "<i>markup"
    return qdgan.train(texts, out, method="mle", tokenizer="whitespace", hidden=32, epochs=40)


@pytest.fixture(scope="session")
def playground(command, text_run, markup_run, trained):
    return command("serve", text_run.path, markup_run.path, trained("bart").path)[1]


@pytest.fixture(scope="session")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not (path := os.environ.get("QDGAN_CHROMIUM", found)):
        pytest.skip("install Chromium, or set QDGAN_CHROMIUM to its path")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens an address as a new visitor. No page may throw, or ask anything of another server."""
    contexts, faults = [], []

    def open_page(address, phone=False):
        size = {"width": 360, "height": 740} if phone else {"width": 1280, "height": 900}
        contexts.append(browser.new_context(viewport=size, has_touch=phone, is_mobile=phone))
        page, own = contexts[-1].new_page(), urlsplit(address).netloc
        page.on("pageerror", faults.append)
        page.on("request", lambda request: urlsplit(request.url).netloc == own or faults.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
