"""The reference pages and the help keep in step with the code, and the docs' commands work."""

import inspect
import re
import shlex
import shutil
from annotationlib import Format
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import qdgan
from qdgan.cli import main
from qdgan.config import flag
from qdgan.objectives import OBJECTIVES

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# What an example leaves to the defaults is made small.
SMALL = {
    "train": {"hidden": 16, "epochs": 2},
    "sweep": {"temperatures": "1", "n": 20},
    "data": {"oracle": {"texts": 40, "vocabulary": 30}},
}


def walk(command=main, name="qdgan"):
    yield name, command
    if isinstance(command, click.Group):
        for word in command.list_commands(None):
            yield from walk(command.get_command(None, word), f"{name} {word}")


COMMANDS = dict(walk())
LEAVES = {name: command for name, command in COMMANDS.items() if not isinstance(command, click.Group)}


def arguments(text):
    """Of each line that calls qdgan, without its comment and its redirection."""
    lines = re.findall(r"^ *(?:\S+ \| )?qdgan (.+?)(?: > \S+)?$", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def shell_examples(page):
    return arguments("\n".join(re.findall(r"```sh\n(.*?)```", PAGES[page], re.DOTALL)))


def parsed(words):
    """The name of the command that takes these words."""
    name = next(name for name in LEAVES if name.split()[1:] == words[: name.count(" ")])
    LEAVES[name].make_context(name, words[name.count(" ") :])
    return name


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_of_its_command(name):
    shown = CliRunner().invoke(main, [*name.split()[1:], "--help"]).stdout
    examples = arguments(shown.partition("Example")[2])
    assert examples
    assert all(parsed(words).startswith(name) for words in examples)


def test_every_command_in_the_docs_parses():
    assert len({parsed(words) for page in PAGES for words in shell_examples(page)}) > 10


@pytest.mark.parametrize(
    "page",
    ["scoring", "generating", "guides/more-texts", "guides/judging", "guides/research"],
)
def test_the_commands_of_a_page_work(page, texts, text_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(text_run.path, "runs/mine")
    for number, name in enumerate(["captions", "outputs", "real", "held-out", "answers", "gold", "a", "b"]):
        Path(f"{name}.txt").write_text("\n".join(texts[number::8]), encoding="utf-8")
    shutil.copy("real.txt", "train.txt")
    Path("outputs.jsonl").write_text('{"id": 1, "completion": "a dog"}\n' * 2)
    Path("test.csv").write_text("reply,verdict\n" + "a dog,NTA\n" * 50)
    Path("glove.6B.300d.txt").write_text("the 1 0\na 0 1\n")
    examples = shell_examples(f"docs/{page}.md")
    assert examples
    for words in examples:
        result = CliRunner().invoke(main, words, "a dog\na cat\n", catch_exceptions=False, default_map=SMALL)
        assert result.exit_code == 0, (words, result.stderr)


def test_the_page_of_commands_has_each_with_its_options():
    blocks = "\n".join(re.findall(r"```\n(.*?)```", PAGES["docs/commands.md"], re.DOTALL))
    documented = {name: set() for name in LEAVES}
    for usage in re.findall(r"^qdgan .*(?:\n +.*)*", blocks, re.MULTILINE):
        (name,) = (name for name in LEAVES if usage.startswith(f"{name} "))
        documented[name] |= set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage))
    assert documented == {
        name: {option.opts[0] for option in command.params if isinstance(option, click.Option)}
        for name, command in LEAVES.items()
    }


def test_each_setting_of_train_is_on_some_page():
    settings = {flag(key) for method in OBJECTIVES.values() for key in method.settings_class.model_fields}
    assert settings - set(re.findall(r"`(?:--)?([a-z-]+)[` ]", "".join(PAGES.values()))) == set()


def test_the_page_of_python_has_each_name_with_its_parameters():
    page = PAGES["docs/python.md"]
    calls = re.findall(r"`(qdgan|run)\.(\w+)\((.*?)\)`", page)
    assert {name for owner, name, _ in calls if owner == "qdgan"} == {*qdgan.__all__} - {"InputError"}
    for owner, name, written in calls:
        called = getattr(qdgan if owner == "qdgan" else qdgan.Run, name)
        signature = inspect.signature(called, annotation_format=Format.STRING)
        bare = [p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()]
        assert f"({written})" == str(inspect.Signature(bare)).replace("self, ", ""), name


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
