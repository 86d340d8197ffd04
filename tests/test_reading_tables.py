"""Time order, runs in rows, large tables, and the limits on packed files."""

import gzip
import io
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from nextsym_app.reading import read
from nextsym_app.reading.options import Format, ReadError, ReadOptions
from tests.test_reading import runs

BY_ID = {"column": ["x"], "group": "id"}
CASES = Path(__file__).parent / "cases"


def as_parquet(columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "times",
    [
        ("1767225600", "1767225660", "1767312000"),
        ("0.5", "9", "10.25"),
        ("20260109", "20260110", "20260201"),
        ('"Jan 9, 2026"', '"Jan 10, 2026"', '"Feb 1, 2026"'),
        ("1/13/2026 9:00 AM", "1/13/2026 11:00 AM", "1/13/2026 1:00 PM"),
        ("2026-01-01T12:00+05:00", "2026-01-01T09:00Z", "2026-01-01T05:00-05:00"),
    ],
)
def test_rows_are_sorted_by_time(times):
    a, b, c = times
    text = f"id,x,timestamp\n1,b,{b}\n1,c,{c}\n1,a,{a}\n"
    assert runs(text, **BY_ID) == [list("abc")]
    assert runs(text, time="none", **BY_ID) == [list("bca")]


def test_a_csv_file_of_one_column():
    assert runs("a > b\nb > a\n", "a.csv") == [["a", "b"], ["b", "a"]]
    assert runs("date\nJan 9, 2026\nJan 11, 2026\n", "a.csv", end="2026-01-11") == [[1, 0, 1]]


def test_ties_and_several_times():
    text = "id,x,day\n1,c,2026-01-02\n1,b,2026-01-01\n1,a,2026-01-01\n"
    assert runs(text, **BY_ID) == [list("abc")]
    text = "id,x,from,to\n1,b,2026-01-02,2026-01-04\n1,a,2026-01-01,2026-01-03\n"
    with pytest.raises(ReadError, match=r"several columns of times.*--time"):
        runs(text, **BY_ID)
    assert runs(text, time="to", **BY_ID) == [list("ab")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a > b > c\nb>a\n", {}),
        ("a,b,c\nb,a\n", {}),
        ('["a","b","c"]\n["b","a"]\n', {}),
        ("a,b,c\nb,a,NA\n", {"format": Format.runs}),
        ("u1 a b c\nu2 b a\n", {"format": Format.runs, "group": "1"}),
        ("id,x\nu1,a b c\nu2,b a\n", {"format": Format.runs, "group": "id"}),
        ('[{"id":1,"x":["a","b","c"]},{"id":2,"x":["b","a"]}]', BY_ID),
        ("id  x\n1 a\n1 b\n1 c\n2 b\n2 a\n", BY_ID),
        (as_parquet({"id": [1, 1, 1, 2, 2], "x": list("abcba")}), BY_ID),
    ],
    ids=range(9),
)
def test_layouts_of_the_same_runs(text, options):
    assert runs(text, **options) == [list("abc"), list("ba")]


@pytest.mark.parametrize("quirk", ["", "\n"], ids=["by Arrow", "row by row"])
def test_a_large_shuffled_log(quirk):
    order = np.random.default_rng(0).permutation(30_000).tolist()
    times = [datetime(2026, 1, 1) + timedelta(minutes=i) for i in order]
    rows = [f'u{i % 3},e{i % 7},{t},"a, note"\n' for i, t in zip(order, times, strict=True)]
    text = "id,x,time,note\n" + rows[0] + quirk + "".join(rows[1:])
    expected = [[f"e{i % 7}" for i in range(unit, 30_000, 3)] for unit in range(3)]
    assert runs(text, "a.csv", **BY_ID) == expected
    table = {"id": [i % 3 for i in order], "x": [f"e{i % 7}" for i in order], "time": times}
    assert runs(as_parquet(table), **BY_ID) == expected
    with pytest.raises(ReadError, match="has 5 cells"):
        runs(text + "u1,e1,2026-01-01,a,b\n", "a.csv", **BY_ID)


def with_far_cell():
    far = b'<row r="900000"><c r="XFD900000"><v>1</v></c></row></sheetData>'
    with (
        zipfile.ZipFile(CASES / "log.xlsx") as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", far))
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (gzip.compress(b"a" * (2 << 20)), {}, "over the limit"),
        (gzip.compress(b"a\nb\n")[:-6], {}, "not a sound gzip"),
        (as_parquet({"x": [1] * 100_000}), {}, "over the limit"),
        (as_parquet({"x": ["a" * 2_000] * 1_000}), {}, "over the limit"),
        (as_parquet({"x": [1]})[:-9], {}, "not a sound Parquet"),
        (with_far_cell(), {}, "over the limit"),
        (b'<!DOCTYPE log [<!ENTITY a "b">]><log><trace/></log>', {}, "DOCTYPE"),
        (b"x,n\na > b,999999999999\n", {"weight": "n"}, "too many"),
    ],
    ids=range(8),
)
def test_packed_files_have_a_limit(data, options, message):
    with pytest.raises(ReadError, match=message):
        read(data, "data", ReadOptions(**options), room=1 << 20)
