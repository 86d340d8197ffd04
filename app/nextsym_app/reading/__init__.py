"""From files as people save them to sequences. Where a file is ambiguous, reading stops."""

import io
import re
from pathlib import PurePath

from nextsym_app.reading.documents import read_fasta, read_json
from nextsym_app.reading.options import Format, ReadError, Reading, ReadOptions, counted
from nextsym_app.reading.tables import delimiter_of, read_table

_BY_SUFFIX = {
    ".csv": Format.csv,
    ".tsv": Format.csv,
    ".json": Format.json,
    **dict.fromkeys((".fa", ".fasta", ".fna", ".faa"), Format.fasta),
}
_SEPARATORS = re.compile(r"[,;\s]+")
_SAMPLE_LINES = 20_000


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    if options.format is Format.bytes:
        fields = {"alphabet": list(range(256))}
        return Reading([list(data)], counted(len(data), "byte"), fields=fields, format=Format.bytes)
    text = _decoded(data)
    if not text.strip():
        raise ReadError("It is empty.")
    kind = options.format or _BY_SUFFIX.get(PurePath(name).suffix.lower())
    if kind is None:
        kind = Format.csv if options.wants_table else _guessed(text)
    if options.wants_table and kind not in (Format.csv, Format.lines):
        raise ReadError(f"Columns and dates need --format csv or lines, and this is {kind}.")
    reading = _read_as(kind, text, options)
    reading.format = kind
    return reading


def _read_as(kind: Format, text: str, options: ReadOptions) -> Reading:
    match kind:
        case Format.json:
            return read_json(text, options)
        case Format.fasta:
            return read_fasta(text)
        case Format.chars:
            symbols = text.rstrip("\n") if "\n" not in text.rstrip("\n") else text
            return Reading([symbols], f"text of {counted(len(symbols), 'character')}")
        case Format.words:
            return read_table("\n".join(_words(text)), None, options, "word")
        case Format.lines:
            return read_table(text, None, options, "line")
    return read_table(text, delimiter_of(text) or ",", options, "row")


def _decoded(data: bytes) -> str:
    fix = "Save it as UTF-8 text (from a spreadsheet, as CSV UTF-8), or pass --format bytes."
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ReadError(f"Line {line} is not UTF-8. {fix}") from None
    if "\0" in text:
        raise ReadError(f"It holds NUL bytes, as UTF-16 and binary files do. {fix}")
    return text


def _words(text: str) -> list[str]:
    """Prose splits at spaces. One line may also be a list with commas or semicolons."""
    text = text.strip()
    return text.split() if "\n" in text else list(filter(None, _SEPARATORS.split(text)))


def _guessed(text: str) -> Format:
    text = text.strip()
    lines = list(filter(None, map(str.strip, text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])))
    if text[0] + text[-1] in ("[]", "{}") and re.match(r'[\[{]\s*([\[\]"\d-]|null)', text):
        first_line_closes = len(lines) > 1 and lines[0].endswith(("]", "}"))
        if not first_line_closes and (len(lines) == 1 or lines[0][-1] in '[{,"'):
            return Format.json
    if text[0] in ">;" and any(line[0] == ">" for line in lines):
        body = [line for line in lines if line[0] not in ">;"]
        if body and all(re.fullmatch(r"[A-Za-z*.-]+", line) for line in body):
            return Format.fasta
    if len(lines) == 1:
        words = _words(text)
        is_list = all(re.fullmatch(r"[-+.\deE]+", word) for word in words)
        is_list |= 2 * len(set(words)) <= len(words) or " " not in text
        return Format.words if len(words) > 1 and is_list else Format.chars
    if delimiter_of(text, share=0.9):
        return Format.csv
    repeats = 2 * len(set(lines)) <= len(lines)
    is_short = sum(len(line) <= 32 and line.count(" ") <= 3 for line in lines) >= 0.9 * len(lines)
    if repeats or (is_short and len(lines) > 2) or not any(" " in line for line in lines):
        if not repeats and len(lines[0]) > 32 and len(set("".join(lines))) < 26:
            raise ReadError(
                "Its lines look like one wrapped sequence. If they are, add a first line '>name' "
                "to make it FASTA. If each line is a symbol, pass --format lines."
            )
        return Format.lines
    return Format.chars
