"""Files as people save them give the clean file's sequence, or a message that names the cause."""

import pytest

from nextsym_app.reading import read
from nextsym_app.reading.options import Format, ReadError, ReadOptions, Step

SESSIONS = "session,page\ns1,home\ns2,home\ns1,my cart\ns2,café\ns1,paid\ns2,home\n"
BY_SESSION = {"column": ["page"], "group": "session"}
LABELS = ["up", "down", "down", "up"] * 4


def runs(content, name="data.txt", **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read(data, name, ReadOptions(**options)).runs


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", "\n\n,\n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: "Clicks, March 2026\n\n" + text,
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace("page", "PAGE"),
        lambda text: text.replace("my cart", '"my cart"').rstrip(),
        lambda text: text.replace("é", "e\u0301"),
    ],
)
def test_a_table_however_it_was_saved(resave):
    expected = [["home", "my cart", "paid"], ["home", "café", "home"]]
    assert runs(resave(SESSIONS), "data.csv", **BY_SESSION) == expected


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("L\nS\nL\n", "a.txt", ["L", "S", "L"]),
        ("0\r\n1\r\n\r\n1\r\n", "a.txt", [0, 1, 1]),
        ("0\n1-5\n6+\n0\n", "a.txt", ["0", "1-5", "6+", "0"]),
        ("007\n7\n007\n", "a.txt", ["007", "7", "007"]),
        ("Daily levels\nlevel\n1.0\nNA\n2.0\n", "a.txt", [1, None, 2]),
        ("0.5\n-1e-3\n2\n", "a.txt", [0.5, -0.001, 2.0]),
        ("page view\nsign in\npage view\n", "a.txt", ["page view", "sign in", "page view"]),
        ("trend\n" + "\n".join(LABELS), "a.csv", LABELS),
        ("\n".join(LABELS), "a.csv", LABELS),
        ("abaab\n", "a.txt", "abaab"),
        ("0,1,1,0\n", "a.txt", [0, 1, 1, 0]),
        ("a b a b b a\n", "a.txt", list("ababba")),
        ("It was late, and dark.\n", "a.txt", "It was late, and dark."),
        ('["a", null, "b"]', "-", ["a", None, "b"]),
        ('{"sequence": "ab", "seed": 1}', "a.json", "ab"),
        ("[[0.5, 1], [2, 3]]", "a.json", [[0.5, 1], [2, 3]]),
        (">x\nacgt\r\nAC\n", "-", "ACGTAC"),
        (">x\nACNT-G\n", "a.fa", ["A", "C", None, "T", "G"]),
    ],
)
def test_needs_no_flags(content, name, expected):
    (sequence,) = runs(content, name)
    assert sequence == expected
    assert [type(value) for value in sequence] == [type(value) for value in expected]


def test_other_shapes():
    assert runs(">a\nAC\n>b\nGT\n") == ["AC", "GT"]
    assert runs("[[1, 2], [3]]") == [[1, 2], [3]]
    assert runs("to be,\nor not", format=Format.words) == [["to", "be,", "or", "not"]]
    assert runs(b"\xff\r\n", format=Format.bytes) == [[255, 13, 10]]
    assert runs("x;y\n1,5;2\n;3\n", column=["x", "y"]) == [[[1.5, 2.0], [None, 3.0]]]
    assert runs("1,a\n2,\n3,b\n", column=["2"]) == [["a", None, "b"]]
    assert runs("trend\n" + "\n".join(LABELS), skip=1) == [LABELS]


@pytest.mark.parametrize(
    "days",
    [
        ["2026-03-10", "2026-03-13", "2026-03-13"],
        ["2026-03-13T08:00:00", "2026-03-10 23:59"],
        ["10/03/2026", "13/03/2026"],
        ["3/10/26", "3/13/26"],
        ["10.03.2026 08:15", "13.03.2026 17:00"],
        ["10 Mar 2026", "13 Mar 2026"],
        ['"March 10, 2026"', '"March 13, 2026"'],
    ],
)
def test_the_quiet_time_after_the_last_event_counts(days):
    table = "id,when\n" + "".join(f"{index},{day}\n" for index, day in enumerate(days))
    assert runs(table, "a.csv", end="2026-03-15") == [[1, 0, 0, 1, 0, 0]]


def test_the_last_week_closes_with_the_end():
    dates = "2026-03-01\n2026-03-02\n2026-03-09\n"
    assert runs(dates, step=Step.week, end="2026-03-22") == [[1, 1, 1, 0]]
    assert runs("01/02/2026\n03/02/2026", end="2026-02-03", date_format="%d/%m/%Y") == [[1, 0, 1]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (" \n", {}, "empty"),
        ("a\nb\ncafé".encode("cp1252"), {}, "Line 3 is not UTF-8"),
        ("a\nb".encode("utf-16-le"), {}, "UTF-16"),
        (SESSIONS, {}, "several columns.*'session', 'page'"),
        (SESSIONS, {"column": ["url"]}, "0 columns named 'url'"),
        (SESSIONS + "s3,a,b\n", BY_SESSION, "Line 8 has 3 cells"),
        (SESSIONS + ",home\n", BY_SESSION, "Line 8 has no value"),
        (SESSIONS + SESSIONS, BY_SESSION, "Line 8 repeats the header"),
        (SESSIONS + "Total,6\n", BY_SESSION, "Line 8 looks like a row of totals"),
        (SESSIONS.replace("my", '"my'), BY_SESSION, "Line 4 .* never closed"),
        ("day,x\n(n),(m)\n" + "1,2\n" * 6, {"column": ["x"]}, "Line 2 looks like units"),
        ("trend\n" + "\n".join(LABELS), {}, "Line 1, 'trend', .*--skip 1"),
        ("1\n2\n" * 15 + "oops\n1\n", {}, "Line 31, 'oops', is not a plain number"),
        ("x;y\n1,234;a\n2,500;b\n", {"column": ["x"]}, "Line 2, .* thousands"),
        ("01/02/2026\n03/04/2026\n", {}, "Line 1, .* day-first or month-first"),
        ("2026-01-01\n2026-02-30\n2026-03-01", {}, "Line 2, '2026-02-30', is not a date"),
        ("2026-01-01\n2026-02-01\n", {"end": "2026-01-15"}, "Line 2, .* after the end"),
        ("ACGT" * 15 + "\n" + "GGTA" * 15, {}, "wrapped sequence"),
        ("[1, NaN]", {}, "NaN is not JSON"),
        ("[1, 2", {"format": Format.json}, "not JSON"),
        (">x\nAC1T", {"format": Format.fasta}, "Line 2"),
    ],
)
def test_stops_where_it_cannot_be_sure(content, options, message):
    with pytest.raises(ReadError, match=message):
        runs(content, **options)
