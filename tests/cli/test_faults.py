"""Full disks, kills, rivals and closed pipes."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.outputs import refuse_existing, replacing, write_lines
from qdgan.training.learner import Learner

resource = pytest.importorskip("resource")
STORED = Path(__file__).parent.parent / "stored"
RUN, TEXTS = STORED / "run-1", STORED / "texts.txt"
TRAIN = ["train", TEXTS, "--method", "mle", "--hidden", 4, "--epochs", 2, "--tokenizer", "whitespace"]


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    """Hidden files too."""
    return {str(path.relative_to(folder)): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def room_for(size):
    """No file can grow past so many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fails_for_room(size, *command):
    with room_for(size):
        result = invoke(*command)
    assert result.exit_code == 2
    last = result.stderr.splitlines()[-1]
    assert "cannot be written" in last
    assert ".partial" not in last


@pytest.mark.parametrize("size", [100, 1500, 5000])  # up to the description, the weights, the state
def test_training_on_a_full_disk_resumes_to_the_same_run(tmp_path, size):
    invoke(*TRAIN, "--out", tmp_path / "whole")
    fails_for_room(size, *TRAIN, "--out", tmp_path / "run")
    assert invoke(*TRAIN, "--out", tmp_path / "run", "--resume").exit_code == 0
    assert contents(tmp_path / "run").keys() == contents(tmp_path / "whole").keys()
    whole, resumed = (qdgan.load(tmp_path / name).generator.output.weight for name in ("whole", "run"))
    assert whole.equal(resumed)


@pytest.mark.parametrize(
    "command", [("oracle", "--vocabulary", 30, "--texts", 40), ("prepare", "coco", "captions.json")]
)
def test_a_data_set_is_whole_or_absent(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    captions = ", ".join(f'{{"caption": "the sign says {number}"}}' for number in range(200))
    Path("captions.json").write_text(f'{{"annotations": [{captions}]}}')
    invoke("data", *command, "--out", "whole")
    fails_for_room(1500, "data", *command, "--out", "new/data")  # the smaller parts fit
    assert contents(Path("new")) == {}
    invoke("data", *command, "--out", "new/data")
    assert contents(Path("new/data")) == contents(Path("whole"))


@pytest.mark.parametrize(
    "command",
    [
        ("score", TEXTS, "--metrics", "length", "--per-text", "scores.csv"),
        ("sweep", RUN, "--out", ".", "--temperatures", 1, "--metrics", "nll-test,entropy"),
    ],
)
def test_a_full_disk_leaves_earlier_results_as_they_were(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert invoke(*command).exit_code == 0
    for path in tmp_path.iterdir():
        path.write_text("earlier")
    before = contents(tmp_path)
    fails_for_room(1000, *command)
    assert contents(tmp_path) == before != {}


def test_a_killed_writer_leaves_the_old_file_and_the_next_tidies_up(tmp_path):
    path = tmp_path / "a [1].txt"
    path.write_text("old")
    program = """
import os, pathlib, sys, qdgan.outputs
with qdgan.outputs.replacing(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -9
    assert (path.read_text(), len(contents(tmp_path))) == ("old", 3)
    write_lines(path, ["new"])
    assert contents(tmp_path) == {path.name: b"new\n"}


def test_of_two_writers_of_a_new_folder_the_slower_is_refused(tmp_path):
    def write(text, meanwhile):
        refuse_existing(tmp_path / "out")
        with replacing(tmp_path / "out", new=True) as folder:
            write_lines(folder / "train.txt", [text])
            meanwhile()

    with pytest.raises(qdgan.InputError, match="exists already"):
        write("slower", lambda: write("quicker", lambda: None))
    assert contents(tmp_path) == {"out": True, "out/train.txt": b"quicker\n"}


def test_a_link_and_a_files_rights_outlive_its_replacement(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_lines(tmp_path / "link", ["new"])
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new\n", 0o600)


def test_sigterm_takes_effect_once_the_step_is_saved(tmp_path, monkeypatch):
    learn, saved = Learner.learn, []
    monkeypatch.setattr(Learner, "learn", lambda *args: (signal.raise_signal(signal.SIGTERM), learn(*args)))
    before = signal.signal(signal.SIGTERM, lambda *_: saved.append((tmp_path / "state.safetensors").exists()))
    try:
        invoke(*TRAIN, "--out", tmp_path)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert saved == [True]


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as pipe:  # closing it fails unless the rest was discarded
        yield pipe


def status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


def test_training_goes_on_when_nobody_reads_its_messages(tmp_path, monkeypatch):
    with closed_pipe() as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", pipe)
        assert status(*TRAIN, "--out", tmp_path) == 0
    assert qdgan.load(tmp_path).description.finished


def test_a_closed_pipe_does_not_lose_the_table_of_texts(tmp_path, monkeypatch):
    with closed_pipe() as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert status("score", TEXTS, "--metrics", "length", "--per-text", tmp_path / "each.jsonl") == 0
    assert len((tmp_path / "each.jsonl").read_bytes().splitlines()) == 64


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("count", [2, 2000])
def test_output_to_a_full_disk_gets_one_message(capsys, monkeypatch, count):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert status("generate", RUN, "-n", count) == 2
    assert "No space left on device. Mend that" in capsys.readouterr().err.splitlines()[-1]


def test_a_terminated_command_ends_without_a_word():
    line = [sys.executable, "-m", "qdgan", "generate", RUN, "-n", "100000000"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert (process.communicate()[1], process.returncode) == (b"", 128 + signal.SIGTERM)
