"""`csm run` on tables."""

import csv
import datetime
import gzip
import json
import struct
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from csm.checkpoint.checksum import crc32c, mask
from csm.cli import batching, json_text
from csm.cli.tables import arrow, formats, opening
from csm.cli.tables.writing import table_writer
from csm.dtypes import DType
from csm.proto import messages
from tests.graph.building import graph, node

HEADER = "id,name,count,point_0,point_1\n"
CLEAN = f"{HEADER}007,Zoë,1,1,2\n8,Al,2,3.5,3.5\n"
COLUMNS = {
    "id": ["007", "8"],
    "name": ["Zoë", "Al"],
    "count": [1, 2],
    "point": [[1, 2], [3.5, 3.5]],
}
ANSWER = {"id": ["007", "8"], "greeting": ["hello Zoë", "hello Al"], "total": [2.5, 5.5]}


def json_lines(columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


def read_json_lines(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


def read_csv(name, **dialect):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


@pytest.fixture(params=["python", "libraries"])
def score(request, command, models, monkeypatch):
    """Runs the model on a file's contents, with the extra's libraries or without them."""
    monkeypatch.setattr(opening.Lines, "suits_arrow", request.param == "libraries")
    if request.param == "python":
        monkeypatch.setattr(json_text, "_orjson", lambda: None)

    def run(content, *options, name="rows.csv"):
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return command("run", models / "columns", "-i", f"@{name}", "-i", "scale=0.5", *options)

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace(",1,1,", ",1.0, 1e0 ,"),
        f"sep=,\nMarch, by name\n\n{CLEAN}",
        gzip.compress(CLEAN.encode()),
        'Point 2,note, NAME ,Count,point 1,ID\n2,"a,\n""b""",Zoë,1,1,007\n3.5,,"Al",2,3.5,8\n',
        'id,name,count,point\n007,Zoë,1,"[1, 2]"\n8,Al,2,"[3.5, 3.5]"\n',
    ],
    ids=range(15),
)
def test_csv_as_people_save_it(score, content):
    assert score(content, "--keep", "id").json == ANSWER


def test_json_lines_and_parquet(score):
    text = json_lines(COLUMNS)
    for content in (text, text.replace("\n", "\r\n\n").replace('"name": "Al', '"Name": "Al')):
        assert score(content, "--keep", "id", name="rows.jsonl").json == ANSWER
    table = pa.table(COLUMNS | {"name": pa.array(COLUMNS["name"]).dictionary_encode()})
    parquet.write_table(table, "rows.parquet", row_group_size=1)
    assert score(None, "--keep", "ID", name="rows.parquet").json["ID"] == ANSWER["id"]
    assert score(None, "--keep", "id", "--batch-size", 1, name="rows.parquet").json == ANSWER


def test_empty_cells(score):
    answer = {"greeting": ["hello ", "hello a"], "total": ["NaN", 2]}
    assert score(f"{HEADER},,1,,2\n,a,1,1,1\n").json == answer
    columns = {"name": [None, "a"], "count": [1, 1], "point": [[None, 2], [1, 1]]}
    assert score(json_lines(columns), name="rows.jsonl").json == answer
    parquet.write_table(pa.table(columns), "rows.parquet")
    assert score(None, name="rows.parquet").json == answer


BAD_ROWS = {
    "9,x,,1,2": "column 'count': an integer cannot be empty",
    "9,x,1.5,1,2": "column 'count': '1.5' is not an integer",
    f"9,x,{2**64},1,2": "column 'count': expected int64, which cannot hold",
    "9,x,1,one,2": "column 'point_0': 'one' is not a number",
    "9,x,1,1,1e39": "column 'point_1': expected float32, which cannot hold 1e+39",
    "9,x,1,1,1e400": "column 'point_1': no float can hold 1e400",
    '9,x,1,"2,5",2': "column 'point_0': '2,5' does not have the file's decimal mark, '.'",
    "9,x,0x10,1,2": "column 'count': '0x10' is not an integer",
    '9,"x,"y,1,1,2': ": its quotes do not pair up",
    "9,x,1,1": ": it has 4 cells, but the header has 5",
    "9,x,1,1,2,3": ": it has 6 cells",
    '9,"x"y,1,1,2': ": its quotes do not pair up",
    "9,caf\udce9,1,1,2": "column 'name': it is not UTF-8",
}


@pytest.mark.parametrize("row", BAD_ROWS, ids=range(len(BAD_ROWS)))
def test_a_bad_row_is_named_and_nothing_is_written(score, row):
    Path("out.csv").write_text("old")
    content = f"{CLEAN}{row}\n".encode(errors="surrogateescape")
    outcome = score(content, "-o", "out.csv", "--batch-size", 1)
    assert outcome.status == 1
    assert "rows.csv, line 4" in outcome.err
    assert BAD_ROWS[row] in outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "rows.csv"]
    assert Path("out.csv").read_text() == "old"


def test_rejects(score):
    content = CLEAN + "\n" + "".join(f"{row}\n" for row in BAD_ROWS)
    outcome = score(content.encode(errors="surrogateescape"), "--keep=id", "--rejects=bad.jsonl")
    assert outcome.json == ANSWER
    assert f"set {len(BAD_ROWS)} rows aside" in outcome.err
    rejects = read_json_lines("bad.jsonl")
    assert [row["line"] for row in rejects] == list(range(5, 5 + len(BAD_ROWS)))
    assert [row["text"] for row in rejects[:-1]] == list(BAD_ROWS)[:-1]
    score(CLEAN, "--rejects", "bad.csv")
    assert read_csv("bad.csv") == [["line", "column", "problem", "text"]]


def test_bad_json_lines(score):
    rows = ["{", "[1]", '{"name": 1, "count": 1, "point": [1, 2]}', '{"count": 1, "point": [1]}']
    content = "\n".join([*rows, '{"point": [1, 2]}', json_lines(COLUMNS)])
    assert score(content, "--keep=id", "--rejects=bad.csv", name="rows.jsonl").json == ANSWER
    places = [["1", ""], ["2", ""], ["3", "name"], ["4", "point"], ["5", "count"]]
    assert [row[:2] for row in read_csv("bad.csv")[1:]] == places


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "needs a first line"),
        ("name,point_0,point_1\n", [], "has no 'count', but has the columns 'name'"),
        (CLEAN.replace("id", "Point_0"), [], "has no 'point'"),
        (CLEAN.replace("id", "count"), [], "2 columns named 'count'"),
        (f'{HEADER}1,a,1,"1,234",1\n', [], "could mean two things"),
        (f'{CLEAN}9,a,1,1,"2\n', [], "line 4: its quotes"),
        (gzip.compress(CLEAN.encode())[:-9], [], "cut short"),
        (f"{HEADER}1,a,1,1,x\n2,b,x,1,1\n", [], "line 2, column 'point_1'"),
        (CLEAN, ["--keep", "absent"], "has no 'absent'"),
        (CLEAN.replace("id", "total"), ["--keep", "total"], "an output of that name"),
        (CLEAN, ["-o", "rows.csv"], "must be different files"),
        (CLEAN, ["-i", "point=@rows.csv[id,count,point_0]"], "expected a row of shape [2]"),
        (CLEAN, ["-i", "count=@other.csv"], "only one table"),
        (CLEAN, ["-i", "count=[1, 2]", "--batch-size=1"], "'count' must be in rows.csv"),
    ],
    ids=range(14),
)
def test_mistakes_are_explained(score, content, options, message):
    outcome = score(content, *options)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_choosing_columns(score, command, models):
    assert score(CLEAN, "-i", "point=@rows.csv[count,id]").json["total"] == [5, 7]
    Path("x.csv").write_text("id,height\n1,2\n2,4\n")
    mean = "run", models / "columns", "--signature", "mean", "-i"
    assert command(*mean, "x=@x.csv[height]").json == {"mean": 3}
    assert "cannot be joined" in command(*mean, "x=@x.csv", "--keep", "id").err
    Path("x.csv").write_text("2\n4\n")
    assert "names its columns" in command(*mean, "x=@x.csv").err


@pytest.mark.parametrize("batches", [[], ["--batch-size", 1]])
def test_each_kind_of_output(score, batches, monkeypatch):
    monkeypatch.setattr(batching, "_PART_BYTES", 0)
    for suffix in ("csv", "tsv", "jsonl", "parquet", "npz", "json"):
        assert score(CLEAN, "--keep", "id", "-o", f"out.{suffix}", *batches).status == 0
        assert score(HEADER, "--keep", "id", "-o", f"none.{suffix}", *batches).status == 0
    table = [list(ANSWER), ["007", "hello Zoë", "2.5"], ["8", "hello Al", "5.5"]]
    assert read_csv("out.csv") == read_csv("out.tsv", delimiter="\t") == table
    assert read_csv("none.csv") == table[:1]
    assert read_json_lines("out.jsonl") == list(map(json.loads, json_lines(ANSWER).splitlines()))
    assert parquet.read_table("out.parquet").to_pydict() == ANSWER
    assert read_json_lines("out.json") == [ANSWER]
    assert score(CLEAN, "--keep", "id", "--outdir", "out", *batches).status == 0
    assert np.load("out/greeting.npy").tolist() == [b"hello Zo\xc3\xab", b"hello Al"]
    with np.load("out.npz") as arrays:
        assert (arrays["id"].tolist(), arrays["total"].tolist()) == ([b"007", b"8"], [2.5, 5.5])


def test_parquet_keeps_its_types(score):
    kept = {
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "UTC")),
        "day": [datetime.date(2024, 2, 29), None],
        "price": [Decimal("1.10"), Decimal("2.25")],
        "number": pa.array([None, 2**31 - 1], pa.int32()),
        "tags": [["a"], []],
        "key": [b"a", b"\xff"],
    }
    parquet.write_table(table := pa.table(COLUMNS | kept), "rows.parquet")
    outcome = score(None, "--keep", ",".join(kept), "-o", "out.parquet", name="rows.parquet")
    assert outcome.err == ""
    assert parquet.read_table("out.parquet").select(list(kept)).equals(table.select(list(kept)))


def test_parquets_times_become_text(score):
    kept = {"day": [datetime.date(2024, 2, 29)] * 2, "time": [datetime.time(9, 30), None]}
    parquet.write_table(pa.table(COLUMNS | kept), "rows.parquet")
    score(None, "--keep", "day,time", "-o", "out.csv", name="rows.parquet")
    assert [row[:2] for row in read_csv("out.csv")[1:]] == [
        ["2024-02-29", "09:30:00"],
        ["2024-02-29", ""],
    ]


def test_text_in_csv_stays_text(score):
    texts = ["=1+1", "+a", " @b", "-2+3", "\tc", "-1.5", 'a;"b"\n', "", b"\xff"]
    numbers = np.float32([[0.1, np.nan], [-np.inf, 1e-30], *[[1, 2]] * 7])
    with table_writer(Path("out.csv")) as write:
        write({"=name": np.array(texts, object), "y": numbers})
    header, *rows = read_csv("out.csv")
    assert header == ["'=name", "y_0", "y_1"]
    written = [*(f"'{text}" for text in texts[:5]), *texts[5:8], '{"b64":"/w=="}']
    assert [row[0] for row in rows] == written
    np.testing.assert_array_equal(np.float32([row[1:] for row in rows]), numbers)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_many_blocks(score, monkeypatch, rng, suffix):
    """Some rows span blocks, and some blocks are not Arrow's to read."""
    monkeypatch.setattr(opening, "BLOCK_BYTES", 300)
    counts, names = list(range(400)), rng.choice(["a", "b", "c,\nd"], 400, p=[0.5, 0.45, 0.05])
    columns = {"id": counts, "name": names.tolist(), "count": counts, "point": [[1, 3]] * 400}
    columns["count"] = [*counts[:333], "many", *counts[334:]]
    with table_writer(file := Path(f"rows.{suffix}")) as write:
        write({name: np.array(column, object) for name, column in columns.items()})
    taken, convert = [], arrow.rows_of
    monkeypatch.setattr(arrow, "rows_of", lambda *given: taken.append(1) or convert(*given))
    answer = score(None, "--batch-size=7", "--keep=id", "--rejects=bad.jsonl", name=file.name).json
    del counts[333]
    assert (list(map(int, answer["id"])), answer["total"]) == (counts, [n + 2 for n in counts])
    assert answer["greeting"] == [f"hello {name}" for name in names[counts]]
    (bad,) = read_json_lines("bad.jsonl")
    assert file.read_text().split("\n")[bad["line"] - 1] == bad["text"].split("\n")[0]
    assert bool(taken) == opening.Lines.suits_arrow


def framed(*records):
    parts = [part for record in records for part in (struct.pack("<Q", len(record)), record)]
    return b"".join(part + struct.pack("<I", mask(crc32c(part))) for part in parts)


@pytest.fixture
def numbers(command, tmp_path):
    """Runs a model that parses each string as a number."""
    strings = node("x", "Placeholder", dtype=DType.string, shape=(None,))
    parsed = node("y", "StringToNumber", "x", out_type=DType.int32)
    signature = {
        "inputs": {
            "x": {"name": "x:0", "dtype": DType.string, "tensor_shape": {"dim": [{"size": -1}]}}
        },
        "outputs": {
            "y": {"name": "y:0", "dtype": DType.int32, "tensor_shape": {"unknown_rank": True}}
        },
    }
    meta_graph = {
        "meta_info_def": {"tags": ["serve"]},
        "graph_def": graph(strings, parsed),
        "signature_def": {"serving_default": signature},
    }
    model = messages.SavedModel(meta_graphs=[meta_graph])
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    return lambda *options: command("run", tmp_path, *options)


def test_tfrecords(numbers):
    Path("rows.tfrecord").write_bytes(data := framed(b"1", b"22", b"333"))
    Path("rows.tfrecords-00000-of-00002.gz").write_bytes(gzip.compress(data))
    for given in ("@rows.tfrecord", "x=@rows.tfrecord", "@rows.tfrecords-00000-of-00002.gz"):
        assert numbers("-i", given, "--batch-size", 2).json == {"y": [1, 22, 333]}
    Path("rows.tfrecord").write_bytes(data.replace(b"22", b"23"))
    assert "row 2: its bytes do not match" in numbers("-i", "@rows.tfrecord").err
    Path("rows.tfrecord").write_bytes(framed(b"7".ljust(0x088B1F)))  # it starts as gzip does
    assert numbers("-i", "@rows.tfrecord").json == {"y": [7]}
    Path("rows.tfrecord").write_bytes(data[:-1])
    assert "DATA_LOSS: rows.tfrecord, row 3" in numbers("-i", "@rows.tfrecord").err


def test_rows_that_the_model_refuses(numbers):
    Path("rows.tfrecord").write_bytes(framed(b"no", b"1", b"2", b"three", b"4"))
    options = "-i", "@rows.tfrecord", "--batch-size", 4
    assert "rows.tfrecord, rows 1 to 4" in numbers(*options).err
    assert numbers(*options, "--rejects", "bad.jsonl").json == {"y": [1, 2, 4]}
    assert [row["line"] for row in read_json_lines("bad.jsonl")] == [1, 4]
    Path("rows.tfrecord").write_bytes(framed(b"no", b"none"))
    assert numbers(*options, "--rejects", "bad.jsonl").status == 1


def test_a_string_input_still_takes_a_files_bytes(numbers):
    Path("x.csv").write_text("12")
    assert numbers("-i", "x=@x.csv").json == {"y": [12]}


def test_parquet_names_its_extra(score, monkeypatch):
    monkeypatch.setattr(formats.ARROW, "is_installed", lambda: False)
    assert "pip install 'csm[tables]'" in score(CLEAN, "-o", "out.parquet").err


PEAK = """
import sys
from csm.cli import main
from csm.system.resources import peak_memory
assert main(sys.argv[1:]) == 0
print(peak_memory())
"""


@pytest.mark.parametrize(("given", "written"), [("csv", "jsonl"), ("npy", "npz")])
def test_ten_times_the_rows_take_the_same_memory(models, tmp_path, given, written):
    peaks, file = [], tmp_path / f"rows.{given}"
    for rows in (6_000, 60_000):
        if given == "npy":
            np.save(file, np.full(rows, b"x" * 1000))
            inputs = [f"name=@{file}", "count=@count.npy", "point=@point.npy"]
            np.save(tmp_path / "count.npy", np.arange(rows))
            np.save(tmp_path / "point.npy", np.ones((rows, 2)))
        else:
            file.write_text(HEADER + f"1,{'x' * 1000},1,2,3\n" * rows)
            inputs = [f"@{file}"]
        options = [f"--input={x}" for x in (*inputs, "scale=1")]
        command = "run", models / "columns", *options, "--batch-size=500", "-o", f"out.{written}"
        printed = subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=tmp_path)
        peaks.append(int(printed.split()[-1]))
    assert peaks[1] - peaks[0] < 15e6  # of the 54 MB more that come in, and go out
