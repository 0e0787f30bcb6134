import csv
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import COMMANDS, main


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_from_a_table_to_a_report(texts, tmp_path):
    with (tmp_path / "my données.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "Line"), *enumerate(t.replace(" ", "\n", 1) for t in texts)])
    run = tmp_path / "run"
    trained = invoke(
        "train", file.name, "--out", run, "--text-column", "line", "--pi", "0.9", "--hidden", "32"
    )
    assert (trained.exit_code, trained.stdout) == (0, "")
    written = qdgan.load(run).generate(7, seed=1, temperature=0.8)
    generate = "generate", run, "-n", 7, "--seed", 1, "--temperature", 0.8
    assert "\n" in written[0]
    assert invoke(*generate).stdout.splitlines() == [text.replace("\n", " ") for text in written]
    assert [json.loads(line)["text"] for line in invoke(*generate, "--json").stdout.splitlines()] == written
    swept = invoke("sweep", run, "--out", tmp_path / "report", "--temperatures", "0.7,1.0")
    assert swept.stdout.startswith("Use run 'run' at temperature")
    assert sorted(path.name for path in (tmp_path / "report").iterdir()) == ["points.csv", "report.html"]


def test_line_i_continues_row_i(text_run, tmp_path):
    (tmp_path / "prompts.txt").write_text("The sailor\n\nMara\n\n\n")
    first, second, third = invoke(
        "generate", text_run.path, "--input", tmp_path / "prompts.txt"
    ).stdout.splitlines()
    assert (first[:10], bool(second), third[:4]) == ("The sailor", True, "Mara")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing.txt --out new", "missing.txt"),
        ("train empty.txt --out new", "empty.txt"),
        ("train binary.txt --out new", "binary.txt"),
        ("train few.txt --out new", "few.txt has too few texts: 2"),
        ("train few.txt --out new --pi 1.5", "pi cannot be"),
        ("train few.txt --out new --hidden big", "hidden cannot be 'big'"),
        ("train few.txt --out few.txt", "is a file"),
        ("train few.txt --out new --config few.txt", "few.txt is not TOML"),
        ("train few.txt --out RUN", "holds a run already"),
        ("generate RUN --temperature 0", "temperature cannot be 0"),
        ("generate RUN --prompt a --input few.txt", "not both"),
        ("generate new", "new does not exist"),
        ("sweep RUN --out few.txt/report", "is a file"),
        ("sweep RUN --out new --temperatures 1,-1", "temperature cannot be -1"),
        ("data oracle --out new --weights missing", "missing cannot be read"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(text_run, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    for name, content in {"empty": b"", "binary": bytes(range(256)) * 9, "few": b"one\ntwo\n"}.items():
        (tmp_path / f"{name}.txt").write_bytes(content)
    result = invoke(*(text_run.path if word == "RUN" else word for word in line.split()))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert not (tmp_path / "new").exists()


def test_help_and_ngram_metrics_do_without_torch():
    program = f"""
import sys, qdgan
from qdgan.cli import main
for command in [[], *([name] for name in {COMMANDS})]:
    main([*command, "--help"], standalone_mode=False)
qdgan.score(["a b", "a c"], ["a b"], ["bleu-2", "self-bleu-2"])
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_closed_pipe_is_no_error_and_output_is_utf8(text_run):
    command = [sys.executable, "-m", "qdgan", "generate", text_run.path, "-n", "1000000", "--prompt", "猫"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout.readline().decode().startswith("猫")
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_the_demo_shows_samples_and_writes_its_reports(tmp_path, monkeypatch):
    monkeypatch.setattr("qdgan.demo.SENTENCES", 400)
    monkeypatch.setattr("qdgan.demo.ORACLE_TEXTS", 128)
    result = invoke("demo", "--out", tmp_path)
    assert result.exit_code == 0
    assert sum(line.startswith("  ") for line in result.stdout.splitlines()) == 15
    for folder in (tmp_path, tmp_path / "oracle"):
        assert "<svg" in (folder / "report.html").read_text(encoding="utf-8")
    with (tmp_path / "oracle" / "points.csv").open(encoding="utf-8-sig") as file:
        assert {row["run"] for row in csv.DictReader(file) if row["nll-oracle"]} == {
            "mle",
            "pi-0.5",
            "pi-0.9",
        }
