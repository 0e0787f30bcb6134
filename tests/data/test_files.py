import csv
import gzip
import io
import json
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdgan.data import contents, delimited
from qdgan.data.columns import Column
from qdgan.data.files import decode, find_splits, read_columns, read_texts
from qdgan.errors import InputError

TEXTS = [
    "Un café très chaud, s’il vous plaît",
    "NA",
    "007",
    "The dog runs; the cat sits",
    '"Hello," she said',
    "A naïve résumé costs £5",
]
LINES = "\n".join(TEXTS) + "\n"
ROWS = [["id", "text"], *([str(i), text] for i, text in enumerate(TEXTS))]


def table(rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), out)
    return out.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


JSON_LINES = "".join(json.dumps({"id": i, "Text": text}) + "\n" for i, text in enumerate(TEXTS))
SAVED = {
    "plain.txt": LINES,
    "mes légendes": LINES.rstrip(),
    "cr.txt": LINES.replace("\n", "\r"),
    "blank and padded.txt": "\n" + LINES.replace("\n", " \r\n\t\r\n"),
    "joined.txt": "".join(f"\ufeff{text}\n" for text in TEXTS),
    "lines.txt.gz": gzip.compress(LINES.encode()),
    "commas.CSV": table(),
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "pipes.csv": table(delimiter="|", quoting=csv.QUOTE_ALL),
    "hint.csv": "sep=;\n" + table(delimiter=";"),
    "title.csv": "Captions, March\n\n" + table(),
    "padded title.csv": table(
        [["Captions", "", ""], ["", "", ""], *([*row, ""] for row in ROWS), ["", "", ""]]
    ),
    "capitals.csv": table([["ID", " TEXT "], *ROWS[1:]]),
    "fenced.csv": f"```csv\n{table()}```\n",
    "index.csv": table([["", "caption"], *ROWS[1:]]),
    "unquoted.tsv": "".join("\t".join(row) + "\n" for row in ROWS),
    "excel.txt": table(delimiter="\t").encode("utf-16"),
    "table.csv.gz": gzip.compress(table().encode()),
    "one column.csv": table([[text] for text in ["caption", *TEXTS]]),
    "one typed column.csv": "text\n" + LINES,
    "one other typed column.csv": "caption\n" + LINES,
    "one titled column.csv": "My captions\n\ncaption\n" + LINES,
    "one commented column.csv": "# Exported: today\ncaption\n" + LINES,
    "headerless.csv": LINES,
    "records.jsonl": JSON_LINES,
    "strings.jsonl": "\n".join(map(json.dumps, TEXTS)),
    "list.json": json.dumps([{"text": text} for text in TEXTS], indent=2),
    "table.parquet": parquet(id=range(6), text=TEXTS),
    "categories.parquet": parquet(caption=pyarrow.array(TEXTS).dictionary_encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_texts(save, name):
    assert read_texts(save(name, SAVED[name])) == TEXTS


@pytest.mark.parametrize(
    "name", ["plain.txt", "lines.txt.gz", "commas.CSV", "records.jsonl", "table.parquet"]
)
def test_standard_input(save, monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(save(name, SAVED[name]).read_bytes())))
    assert read_texts("-") == TEXTS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, LINES) for encoding in ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]),
        ("gbk", "床前明月光\n疑是地上霜\n"),
        ("cp1251", "Иван\nОльга\n"),
        ("cp1252", "José\nZoë\n"),
        ("utf-8", "é"),
        ("utf-8", "BMW\n+AGE-\n"),
        pytest.param("utf-8", "a dog runs\n" * 100_000 + "café\n", id="late utf-8"),
        pytest.param("cp1252", "a dog runs\n" * 100_000 + "it’s a café\n", id="late cp1252"),
    ],
)
def test_encodings(save, capsys, encoding, text):
    assert decode(save("a.toml", text.encode(encoding))) == text
    assert ("not valid UTF-8" in capsys.readouterr().err) == (not encoding.startswith("utf"))


def test_only_line_ends_end_a_text(save):
    texts = ["a\u2028b", "c\x85d\u2029e", "f\x0cg"]
    assert read_texts(save("a.txt", "\n".join(texts))) == texts
    assert read_texts(save("a.csv", table([["id", "text"], *enumerate(texts)]))) == texts


def test_quoted_line_breaks_and_long_cells(save):
    long = "word " * 300_000 + "end"
    for rows in ([["text"], ["a\r\n\r\nb"], [long]], [["id", "text"], [1, "a\r\n\r\nb"], [2, long]]):
        assert read_texts(save("a.csv", table(rows))) == ["a\n\nb", long]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\na\n\n"),
        ("a.csv", "id,text\n1,\n2,a\n\n3, \n"),
        ("a.csv", 'text\n\na\n""\n'),
        ("a.jsonl", '{"id": 1}\n{"text": "a"}\n\n{"text": NaN}\n'),
        ("a.parquet", parquet(text=[None, "a", ""])),
    ],
    ids=lambda value: str(value)[:9],
)
def test_empty_texts_are_counted_or_keep_their_place(save, capsys, name, content):
    assert read_texts(save(name, content), keep_empty=True) == ["", "a", ""]
    assert capsys.readouterr().err == ""
    assert read_texts(save(name, content)) == ["a"]
    assert "skipped 2 empty texts" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "texts", "notice"),
    [
        ("caption\na dog, running\na cat, sitting\n", ["a dog, running", "a cat, sitting"], "took 'caption'"),
        ("Emma\nOlivia\n", ["Olivia"], "took 'Emma'"),
        ("A dog runs.\nYes, it does.\n", ["A dog runs.", "Yes, it does."], "no header"),
        ("Export\nid,text\n1,a\n", ["a"], "header is on line 2"),
        ("text,id\na,1\nb\n", ["a", "b"], "line 3: the last cells are missing"),
    ],
)
def test_a_guess_is_announced(save, capsys, content, texts, notice):
    assert read_texts(save("a.csv", content)) == texts
    assert notice in capsys.readouterr().err


def test_json_values_keep_their_spelling(save):
    path = save("a.jsonl", '{"text": 1.50}\n{"text": "cut \\ud83d"}\n')
    assert read_texts(path) == ["1.50", "cut \ufffd"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Posts\nReply Text;Prompt\nyes;\n;why, though\n"),
        ("a.txt", '{"prompt": "", "replyText": "yes"}\n{"prompt": "why, though"}\n'),
        ("a.parquet", parquet(prompt=[None, "why, though"], reply_text=["yes", None])),
    ],
    ids=lambda value: str(value)[:9],
)
def test_columns_stay_aligned(save, name, content):
    assert read_columns(save(name, content), ["prompt", "reply_text"]) == [["", "why, though"], ["yes", ""]]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.text('ab é,;|\t"\n', max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([["text"], ["id", "text"], ["text", "id"]]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, texts, delimiter, header):
    rows = [[text if column == "text" else 1 for column in header] for text in texts]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(table([header, *rows], delimiter=delimiter).encode())
    assert read_texts(path, keep_empty=True) == [text.strip() for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("a.txt", "", None, "holds no texts"),
        ("a.txt", " \n\n", None, "holds no texts"),
        ("a.csv", "id,text\n", None, "holds no texts"),
        ("a.jsonl", "\n", None, "holds no texts"),
        ("a.txt", bytes(range(256)) * 4, None, "not a text file"),
        ("a.txt", "a dog runs in the park\n" * 3 + "a cat\0\n", None, "line 4: a NUL"),
        ("a.txt", "床前明月光\n疑是".encode()[:-1], None, "line 2.*cut short"),
        ("a.xlsx", b"PK\x03\x04", None, "spreadsheet.*CSV"),
        ("a.txt.gz", gzip.compress(LINES.encode())[:-9], None, "damaged gzip"),
        ("a.parquet", parquet(text=TEXTS)[:-9], None, "not a readable Parquet"),
        ("a.csv", "id,caption\n1,a dog\n", None, "'id', 'caption'.*--text-column"),
        ("a.csv", "Export\nid;caption\n1;a\n2;b\n", None, "'id', 'caption'.*--text-column"),
        ("a.csv", "kind,caption\ntext,a dog\nimage,a cat\n", None, "'kind', 'caption'.*--text-column"),
        ("a.csv", "Hello, you\nYes, me\n", None, "--text-column.*.txt file"),
        ("a.csv", "id,caption\n1,a dog\n", "captoin", "Did you mean 'caption'"),
        ("a.csv", "text,text\na,b\n", None, "2 columns named 'text'"),
        ("a.csv", "id,text\n1,a\n2,yes, no\n", None, "line 3: 3 cells under a header of 2"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,"c\n3,d\n', None, "line 4: a cell opens with a double quote"),
        ("a.jsonl", '{"text": "a"}\n{"text": b}\n', None, "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}\n', None, "record 2: 'text' holds a list"),
        ("a.jsonl", "[" * 100_000, None, "nested too deeply"),
        ("a.jsonl", "{}\n{}\n", None, "holds no texts"),
        ("a.txt", "a dog runs\na cat sits\n", "text", "no column 'text'"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_bad_files_get_the_cause(save, name, content, column, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_texts(save(name, content), column)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_texts(tmp_path / "a.txt")
    with pytest.raises(InputError, match="is a folder"):
        read_texts(tmp_path)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.parquet"])
def test_the_size_limit_counts_unpacked_bytes(save, monkeypatch, name):
    monkeypatch.setattr(contents, "MAX_BYTES", 10_000)
    lines = b"a dog runs\n" * 5000
    content = {"a.txt": lines, "a.txt.gz": gzip.compress(lines), "a.parquet": parquet(text=["a dog"] * 5000)}
    with pytest.raises(InputError, match="the most that qdgan reads"):
        read_texts(save(name, content[name]))


def test_splits(save, tmp_path):
    with pytest.raises(InputError, match="no train file"):
        find_splits(tmp_path)
    for other in ["texygen_train.txt", "train.py", "test.log"]:
        save(other, "")
    splits = {"train": save("Train.CSV.gz", ""), "valid": save("dev.jsonl", "")}
    assert find_splits(tmp_path) == splits
    save("validation.txt", "")
    with pytest.raises(InputError, match=r"two valid files, dev\.jsonl and validation\.txt"):
        find_splits(tmp_path)


def test_a_text_file_loads_no_table_library(save):
    script = (
        "import sys; from qdgan.data.files import read_texts; read_texts(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, save("a.txt", LINES)], text=True)
    assert not {"pyarrow", "numpy"} & set(loaded.split())


def test_real_corpora(corpora):
    assert len(read_texts(find_splits(corpora / "coco")["train"])) == 75_000
    assert len(read_texts(corpora / "other/tang_poems.txt")) == 5000
    with (corpora / "aita/paper_test.csv").open(encoding="utf-8") as file:
        assert read_texts(corpora / "aita/paper_test.csv") == [
            row["text"].strip() for row in csv.DictReader(file)
        ]


CELLS = st.sampled_from(["a", " é ", "007", "NA", "", '""', '"b, ""c""\nd"', ' "e"', '"f"g', 'h"', '"', ","])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.just([]), max_size=3), st.sampled_from(",;\t|"))
def test_a_large_table_reads_as_a_small_one(rows, delimiter):
    text = "\n".join(map(delimiter.join, [["id", "text"], ["1", '"x"'], *rows]))

    def outcome(threshold):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "ARROW_CHARACTERS", threshold)
            try:
                return delimited.delimited_columns(text, [Column("text")], "table")
            except InputError as error:
                return str(error)

    assert outcome(0) == outcome(len(text))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_arrow_reads_a_large_regular_table(delimiter, monkeypatch):
    monkeypatch.setattr(delimited, "ARROW_CHARACTERS", 0)
    monkeypatch.delattr(delimited, "_columns")
    text = table(delimiter=delimiter, lineterminator="\n")
    assert delimited.delimited_columns(text, [Column()], "table") == {Column(): TEXTS}
