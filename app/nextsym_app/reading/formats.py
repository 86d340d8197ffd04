"""Which format a file has, by its first bytes, its name and its first lines."""

import re
from itertools import chain

from nextsym_app.reading import runs
from nextsym_app.reading.cells import is_number
from nextsym_app.reading.delimited import DELIMITERS, agreeing, delimiter_of, widths, words
from nextsym_app.reading.options import Format, ReadError, ReadOptions
from nextsym_app.reading.source import Source
from nextsym_app.reading.times import is_date

_BY_START = {b"PK\x03\x04": Format.xlsx, b"PAR1\x15": Format.parquet}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": ("an xls workbook", "Save it as xlsx or CSV."),
    b"\xfd7zXZ": ("packed with xz", "Unpack it."),
    b"\x28\xb5\x2f\xfd": ("packed with zstd", "Unpack it."),
    b"BZh91AY": ("packed with bzip2", "Unpack it."),
}
_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv"), Format.csv),
    **dict.fromkeys((".jsonl", ".ndjson"), Format.jsonl),
    **dict.fromkeys((".fa", ".fasta", ".fna", ".faa"), Format.fasta),
    **dict.fromkeys((".fq", ".fastq"), Format.fastq),
    ".json": Format.json,
    ".xes": Format.xes,
}
_SENTENCE_END = re.compile(r"[^\W\d]{2}[.!?][\"'”’)]?(\s|$)|[。！？]")
_BARE_DELIMITER = re.compile(r"[^\d\s][,;|][^\s\"'”’]|\d[,;|][^\d\s]|\S\t")
_REUSED = 1.75  # different lines in which a word stands, on average, if words make up runs


def container_of(source: Source) -> Format | None:
    """What the file says of itself, whatever the layout of its data."""
    start = source.start(8)
    for mark, (kind, fix) in _UNREAD.items():
        if start.startswith(mark):
            raise ReadError(f"It is {kind}.", fix)
    if found := [kind for mark, kind in _BY_START.items() if start.startswith(mark)]:
        return found[0]
    named = _BY_SUFFIX.get(source.suffix)
    if named is Format.xes:
        return named
    lines = [line.strip() for line in source.sample]
    first = lines[0]
    is_json = re.match(r'\{\s*("|$)|\[\s*([\[\]{"]|null|$|-?[\d.]+\s*[,\]])', first)
    if is_json and named in (None, Format.json):
        if len(lines) > 1 and all(line[0] + line[-1] in ("[]", "{}") for line in lines[:2]):
            return Format.jsonl
        return Format.json if len(lines) == 1 or first[-1] in '[{,"' else named
    if first[0] == "<" and all(re.search(tag, " ".join(lines)) for tag in ("<log", "<trace")):
        return Format.xes
    if named:
        return named
    if first[0] == "@" and len(lines) > 3 and lines[2][0] == "+":
        return Format.fastq
    if first[0] in ">;" and any(line[0] == ">" for line in lines):
        body = [line for line in lines if line[0] not in ">;"]
        if all(re.fullmatch(r"[A-Za-z*.-]+", line) for line in body) and (body or len(lines) == 1):
            return Format.fasta
    return None


def layout_of(source: Source) -> Format:
    """For plain text of which nothing is said."""
    lines = source.sample
    if runs.is_spmf(lines):
        return Format.runs
    if len(lines) == 1:
        return _of_one_line(lines[0])
    if all(map(is_date, lines[1:6])):
        return Format.lines
    if _is_prose(lines):
        return Format.chars
    if is_ragged(lines):
        return Format.runs
    if delimiter_of(lines, share=0.9):
        return Format.csv
    if runs.has_arrows(lines):
        return Format.runs
    if spaced := _of_spaced(lines):
        return spaced
    repeats = 2 * len(set(lines)) <= len(lines)
    is_short = sum(len(line) <= 32 and line.count(" ") <= 3 for line in lines) >= 0.9 * len(lines)
    if repeats or (is_short and len(lines) > 2) or not any(" " in line for line in lines):
        if not repeats and len(lines[0]) > 32 and len(set("".join(lines))) < 26:
            cause = "Its lines look like one wrapped sequence."
            fix = "If so, add a first line '>name' to make it FASTA, or else read it as lines."
            raise ReadError(cause, fix, "format", "lines")
        return Format.lines
    return Format.chars


def delimiter_for(source: Source, options: ReadOptions) -> str | None:
    """Between the cells of a table. Spaces count only if a part of a line is asked for."""
    lines, is_named = source.sample, _BY_SUFFIX.get(source.suffix) is Format.csv
    if all(map(is_date, lines[1:6] or lines)):  # whose comma, as in Jan 9, 2026, splits nothing
        return None
    if options.format is Format.runs:  # whose rows may have any width
        if not options.names and (not is_named or runs.has_arrows(lines) or runs.is_spmf(lines)):
            return None
        marks = (m for m in DELIMITERS if 2 * sum(m in line for line in lines) > len(lines))
        found = next(marks, None)
    else:
        found = delimiter_of(lines, share=0.5)
    whole = {"1", *(line.strip('"').casefold() for line in lines[:10])}
    if found or not options.names:
        return found or ("," if is_named else delimiter_of(lines, 0.9, " "))
    if not options.group and whole.issuperset(map(str.casefold, options.names)):
        return None if is_named or options.names != ["1"] else delimiter_of(lines, 0.9, " ")
    return " " if options.format is Format.runs else delimiter_of(lines, 0.5, " ")


def is_ragged(lines: list[str]) -> bool:
    """Rows of many widths, with no header over them and the same symbols in any column."""
    mark = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
    found = widths(lines, mark)
    if 2 * found[1] >= found.total() or len(found) == 1:
        return False
    rows = [list(map(str.strip, line.split(mark))) for line in lines[:200]]
    places = {(cell, index) for row in rows for index, cell in enumerate(row) if cell}
    is_uneven = agreeing(lines, mark) < 0.8 * found.total()
    has_header = set(rows[0]).isdisjoint(chain.from_iterable(rows[1:]))
    return is_uneven and not has_header and len(places) > len({cell for cell, _ in places})


def _of_one_line(line: str) -> Format:
    if runs.has_arrows([line]) and line.count(">") > 1 and not _SENTENCE_END.search(line):
        return Format.runs
    parts = words(line)
    is_list = all(re.fullmatch(r"[-+.\deE]+", word) for word in parts) or " " not in line
    is_list |= 2 * len(set(parts)) <= len(parts) and not _SENTENCE_END.search(line)
    return Format.words if len(parts) > 1 and is_list else Format.chars


def _is_prose(lines: list[str]) -> bool:
    """Sentences, in which a space follows each comma, and lines that seldom recur."""
    sentences = sum(bool(_SENTENCE_END.search(line)) for line in lines)
    cramped = sum(bool(_BARE_DELIMITER.search(line)) for line in lines)
    is_wordy = sum(line.count(" ") for line in lines) >= 4 * len(lines)
    has_sentences = sentences >= len(lines) / (10 if is_wordy else 2)
    return has_sentences and 4 * cramped <= len(lines) and 2 * len(set(lines)) > len(lines)


def _of_spaced(lines: list[str]) -> Format | None:
    """Words between spaces may be runs, a table's cells, or parts of one label."""
    rows = {tuple(line.split()) for line in lines}
    vocabulary, sizes = set(chain.from_iterable(rows)), set(map(len, rows))
    data = [line.split() for line in lines[1:]]
    if all(is_number(word) for row in data for word in row) and any(row[1:] for row in data):
        return Format.csv if len(set(map(len, data))) == 1 else Format.runs
    reuse = sum(map(len, rows)) / len(vocabulary)
    if max(sizes) < 3 or reuse < _REUSED or sum(len(row) > 1 for row in rows) < len(rows) / 2:
        return None
    is_shuffled = len(rows) >= len(vocabulary) or reuse >= 4
    branches = len({row[0] for row in rows}) == 1 and any(row[:-1] in rows for row in rows)
    if len(sizes) > 1 and (is_shuffled or branches):
        return Format.runs
    cause = "Each line could be a run of words, one symbol, or a part of a text."
    raise ReadError(cause, "Set the format to runs, lines or chars.", "format")
