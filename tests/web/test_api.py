import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from urllib.parse import urlsplit

import httpx2
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

import qdgan
from qdgan.cli import main
from qdgan.web import playground as module
from qdgan.web.guard import Guard
from qdgan.web.server import application


@pytest.fixture(scope="module")
def client(playground):
    with httpx2.Client(base_url=playground, timeout=60, trust_env=False) as client:
        yield client


def test_texts_are_the_command_lines(client, text_run):
    asked = {"n": 7, "temperature": 0.8, "seed": 3, "prompt": "The"}
    printed = CliRunner().invoke(
        main, ["generate", str(text_run.path), "-n", "7", "--temperature=0.8", "--seed=3", "--prompt=The"]
    )
    answer = client.post("/api/generate", json={"run": "text", **asked}).json()
    assert answer == {"texts": printed.stdout.splitlines()}
    assert len(answer["texts"]) == 7


def test_replies_come_with_the_runs_verdict(client, trained):
    run, post = qdgan.load(trained("bart").path), "I stole my aunt cake"
    answer = client.post("/api/samples", json={"run": "bart", "prompt": post}).json()
    assert answer["texts"] == run.generate(prompt=post)
    assert answer["verdict"] == run.verdicts([post])[0]._asdict()


def test_twenty_clients_each_get_their_own_seeds_texts(client, text_run):
    def ask(seed):
        return client.post("/api/generate", json={"run": "text", "n": 5, "seed": seed}).json()["texts"]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(100))) == [text_run.generate(5, seed=seed) for seed in range(100)]


def test_scores_are_the_librarys(client, texts, text_run):
    for against, references in (
        ({"references": texts[50:]}, texts[50:]),
        ({"run": "text"}, text_run.held_out.test),
    ):
        expected = {name: asdict(score) for name, score in qdgan.score(texts[:50], references).items()}
        assert client.post("/api/score", json={"texts": texts[:50], **against}).json() == expected


def test_the_description_names_every_field(client):
    description = client.get("/openapi.json").json()
    assert {"/api/generate", "/api/score"} <= description["paths"].keys()
    fields = description["components"]["schemas"]["GenerateRequest"]["properties"]
    assert {"run", "n", "temperature", "seed", "prompt"} <= fields.keys()


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("generate", {"run": "text", "n": 10_001}, 422, "10000"),
        ("generate", {"run": "bart", "n": 65, "prompt": "I"}, 422, "at most 64"),
        ("generate", {"run": "bart"}, 422, "replies to a prompt"),
        ("generate", {"run": "text", "temperature": 0}, 422, "temperature"),
        ("generate", {"run": "text", "temperature": float("nan")}, 422, "finite"),
        ("generate", {"run": "text", "prompt": "\ud800"}, 422, "prompt"),
        ("generate", {"run": "text", "prompt": "word " * 5000}, 422, "Shorten it"),
        ("generate", {"run": "text", "verdict": "NTA"}, 422, "This run predicts no verdicts"),
        ("generate", {"run": "txet"}, 404, "'text'"),
        ("generate", [], 422, "JSON object"),
        ("point", {"run": "text", "temperature": 0.123}, 422, "by 0.05"),
        ("score", {"texts": ["a b"], "references": ["a"], "metrics": ["fbd"]}, 422, "needs a model"),
        ("score", {"texts": ["a b"], "models": {"fbd": "mine"}}, 422, "models"),
        ("score", {"texts": []}, 422, "no texts"),
        ("score", {"texts": ["a" * 20_001]}, 422, "20000"),
    ],
)
def test_bad_requests_get_the_cause(client, path, body, status, said):
    answer = client.post(
        f"/api/{path}", content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert (answer.status_code, said in answer.json()["detail"]) == (status, True), answer.text


def test_a_path_is_not_a_runs_name(client, oracle_run, text_run):
    for path in oracle_run.path, text_run.path:
        assert client.post("/api/generate", json={"run": str(path)}).status_code == 404


def test_a_large_body_is_refused_before_it_is_sent(playground):
    address = urlsplit(playground)
    assert address.hostname == "127.0.0.1"
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        headers = f"Host: {address.netloc}\r\nContent-Type: application/json\r\nContent-Length: 8000001"
        connection.sendall(f"POST /api/score HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_full_queue_refuses(oracle_run, monkeypatch):
    client = TestClient(module.playground_app(oracle_run))
    point = client.post("/api/point", json={"run": "numbers", "temperature": 0.55}).json()
    assert point["nll-oracle"] > 0 < point["nll-test"]
    monkeypatch.setattr(module, "MOST_WAITING", 0)
    assert client.post("/api/generate", json={}).status_code == 429


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_sites_and_host_names_are_refused(client, headers, status):
    assert client.get("/api/runs", headers=headers).status_code == status


def test_another_site_may_link_to_the_page_but_not_frame_it(client):
    for use, status in ("document", 200), ("iframe", 403):
        answer = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use})
        assert answer.status_code == status
        assert "default-src 'self'" in answer.headers["Content-Security-Policy"]


def test_a_token_opens_the_server_by_link_or_header():
    guarded = Guard(application("test", "rating.html", 100), {"lab.example"}, "secret")
    client = TestClient(guarded, "http://lab.example")
    assert [client.get(path).status_code for path in ("/", "/?token=é", "/openapi.json")] == [401] * 3
    bearer = {"Authorization": "Bearer secret"}
    assert client.get("/openapi.json", headers=bearer).status_code == 200
    assert client.get("/openapi.json", headers=bearer | {"Host": "192.0.2.1"}).status_code == 200
    assert client.get("/openapi.json", headers=bearer | {"Host": "other.example"}).status_code == 403
    assert client.get("/?token=secret").url == "http://lab.example/"
    assert client.get("/openapi.json").status_code == 200


def test_listening_widely_makes_and_prints_a_token(text_run, monkeypatch, capsys):
    guards = []
    monkeypatch.setattr("uvicorn.Server.run", lambda server, sockets: guards.append(server.config.app))
    for host in "0.0.0.0", "127.0.0.1":
        qdgan.serve(text_run, host=host, port=0)
    wide, local = capsys.readouterr().out.splitlines()
    assert wide.endswith(f"/?token={guards[0].token}")
    assert len(guards[0].token) > 32
    assert (guards[1].token, "token" in local) == (None, False)


def test_a_busy_port_is_named(playground, text_run):
    with pytest.raises(qdgan.InputError, match="Choose another --port"):
        qdgan.serve(text_run, port=urlsplit(playground).port)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = CliRunner().invoke(main, ["serve", "run"])
    assert (result.exit_code, 'pip install "qdgan[web]"' in result.stderr) == (2, True)
