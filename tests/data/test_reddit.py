"""The real PRAW, against a local server that answers as Reddit's API does."""

import base64
import json
import logging
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import praw
import pytest

import qdgan
from qdgan.data.files import read_columns

SECRET = "s3cret-value"
FLAIRS = ["Not the A-hole", "Asshole", "Everyone Sucks", "No A-holes here", None]


def listing(children, after=None):
    return {"kind": "Listing", "data": {"children": children, "after": after, "before": None}}


def post(number):
    data = {"id": f"p{number}", "name": f"t3_p{number}", "title": f"=Cake {number}", "author": "cake_thief_9"}
    data |= {
        "selftext": "I am _Cake\\_thief\\_9_; ask /u/my\\_friend.",
        "link_flair_text": FLAIRS[number % 5],
    }
    return {"kind": "t3", "data": data | {"subreddit": "AmItheAsshole"}}


def comments(name):
    def comment(key, body, score, **marks):
        data = {
            "id": key,
            "name": f"t1_{key}",
            "parent_id": name,
            "link_id": name,
            "body": body,
            "score": score,
        }
        data |= {"author": f"member_{key}", "stickied": False, "distinguished": None, "replies": ""}
        return {"kind": "t1", "data": data | marks}

    more = {
        "kind": "more",
        "data": {"count": 5, "children": ["z"], "id": "z", "name": "t1_z", "parent_id": name},
    }
    pinned = comment("a", "Welcome! Read the rules.", 900, stickied=True, distinguished="moderator")
    return listing(
        [
            pinned,
            comment("b", "Second.", 5),
            comment("d", "[deleted]", 99, author="[deleted]"),
            comment("c", "NTA.\nAs u/member_b says.", 50),
            more,
        ]
    )


class Reddit(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, content, status=200, headers=()):
        body = json.dumps(content).encode()
        self.send_response(status)
        for header in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **dict(headers),
        }.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"app:{SECRET}".encode()).decode():
            return self.answer({"message": "Unauthorized", "error": 401}, 401)
        return self.answer(
            {"access_token": "token", "token_type": "bearer", "expires_in": 86400, "scope": "*"}
        )

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query, parts = {k: v[0] for k, v in parse_qs(url.query).items()}, url.path.strip("/").split("/")
        server.requests.append(parts[-1])
        status, headers = server.faults.pop(parts[-1], (200, {}))
        if status != 200:
            return self.answer({"error": status}, status, headers)
        if parts[0] == "comments":
            return self.answer([listing([post(int(parts[1][1:]))]), comments(f"t3_{parts[1]}")], 200, headers)
        if parts == ["api", "info"]:
            return self.answer(listing([post(int(i[4:])) for i in query["id"].split(",") if i[3] == "p"]))
        first = int(query.get("after", "t3_p-1")[4:]) + 1
        return self.answer(listing([post(i) for i in range(first, first + 4)], None if first else "t3_p3"))


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Reddit) as server:
        server.requests, server.faults, server.waits = [], {}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(praw, "Reddit", partial(praw.Reddit, oauth_url=url, reddit_url=url))
        monkeypatch.setattr("time.sleep", server.waits.append)
        for name, value in {
            "REDDIT_CLIENT_ID": "app",
            "REDDIT_CLIENT_SECRET": SECRET,
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


def test_a_listing_gives_verdicts_and_members_top_comments_without_names(server, tmp_path, caplog, capsys):
    with caplog.at_level(logging.DEBUG):
        out = qdgan.collect_reddit(tmp_path / "posts.csv")
    ids, titles, comments, verdicts = read_columns(out, ["id", "title", "comment", "verdict"])
    assert ids == ["p0", "p1", "p2", "p3", "p5", "p6", "p7"]
    assert verdicts[:4] == ["NTA", "YTA", "ESH", "NAH"]
    assert (titles[0], set(comments)) == ("'=Cake 0", {"NTA.\nAs u/someone says."})
    stored = "".join(file.read_text() for file in tmp_path.iterdir())
    assert not [word for word in ("member_", "thief", "friend") if word in stored]
    assert SECRET not in stored + caplog.text + capsys.readouterr().err


def test_it_goes_on_where_it_stopped(server, tmp_path):
    ids, out = tmp_path / "ids.txt", tmp_path / "posts.jsonl"
    ids.write_text("p0\nt3_p1\ngone\nhttps://www.reddit.com/r/AmItheAsshole/comments/p2/cake/\np3\np0\n")
    server.faults["p2"] = 409, {}
    with pytest.raises(qdgan.InputError, match=r"status 409.*same command"):
        qdgan.collect_reddit(out, ids=ids)
    assert read_columns(out, ["id"]) == [["p0", "p1"]]
    with out.with_name("posts.jsonl.journal").open("a") as journal:
        journal.write('{"id": "p2", "tit')
    server.requests.clear()
    qdgan.collect_reddit(out, ids=ids)
    assert (read_columns(out, ["id"]), server.requests) == ([["p0", "p1", "p2", "p3"]], ["info", "p2", "p3"])


def test_it_waits_when_reddit_asks(server, tmp_path):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-used": "600", "x-ratelimit-reset": "40"}
    server.faults = {"p0": (429, {"retry-after": "7"}), "p2": (200, spent)}
    out = qdgan.collect_reddit(tmp_path / "posts.csv", limit=4)
    assert read_columns(out, ["id"]) == [["p0", "p1", "p2", "p3"]]
    assert server.waits == pytest.approx([7, 40], abs=2)


def test_bad_credentials_are_named_but_not_shown(server, tmp_path, monkeypatch):
    monkeypatch.setenv("REDDIT_CLIENT_SECRET", "wrong-value")
    with pytest.raises(qdgan.InputError, match=r"status 401. Check REDDIT_CLIENT_ID") as raised:
        qdgan.collect_reddit(tmp_path / "posts.csv")
    assert "wrong-value" not in str(raised.value)
    monkeypatch.delenv("REDDIT_CLIENT_SECRET")
    with pytest.raises(qdgan.InputError, match="Set REDDIT_CLIENT_SECRET"):
        qdgan.collect_reddit(tmp_path / "posts.csv")


def test_another_file_is_not_overwritten(server, tmp_path):
    (tmp_path / "posts.csv").write_text("mine")
    with pytest.raises(qdgan.InputError, match="exists already"):
        qdgan.collect_reddit(tmp_path / "posts.csv")
