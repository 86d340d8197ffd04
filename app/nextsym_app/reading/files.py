"""Handing each format to its reader."""

from dataclasses import replace

from nextsym_app.reading import delimited, documents, formats, records
from nextsym_app.reading.options import Format, ReadError, Reading, ReadOptions, counted
from nextsym_app.reading.source import Source
from nextsym_app.reading.table import Table
from nextsym_app.reading.tables import read_table

_ONLY_SYMBOLS = (Format.chars, Format.words, Format.json, Format.fasta, Format.fastq)
_HOLD_ROWS = (Format.json, Format.jsonl, Format.xlsx, Format.parquet)


def read_source(source: Source, options: ReadOptions) -> Reading:
    if options.format is Format.bytes:
        data, fields = source.start(), {"alphabet": list(range(256))}
        return Reading([list(data)], counted(len(data), "byte"), fields=fields, format=Format.bytes)
    source.unpack()
    kind = _format(source, options)
    if kind is Format.runs:
        options = replace(options, format=kind)
    if kind is Format.xes:
        options = _with_xes_defaults(options)
    opened = _open(source, kind, options)
    reading = read_table(source, opened, options) if isinstance(opened, Table) else opened
    reading.format = reading.format or kind
    return reading


def _format(source: Source, options: ReadOptions) -> Format:
    if options.format not in (None, Format.runs, Format.csv):
        return options.format or Format.csv
    kind = formats.container_of(source)
    if options.format:  # which is then the layout of the rows, whatever holds them
        return kind if kind in _HOLD_ROWS else options.format
    if kind in (None, Format.csv) and options.wants_table:
        return Format.csv
    if kind is Format.csv and options.skip is None and formats.is_ragged(source.sample):
        return Format.runs
    return kind or formats.layout_of(source)


def _with_xes_defaults(options: ReadOptions) -> ReadOptions:
    column = options.column or [records.XES_TIME if options.wants_dates else records.XES_ACTIVITY]
    # A trace's events stand in their order.
    return replace(
        options, column=column, group=options.group or records.XES_CASE, time=options.time or "none"
    )


def _open(source: Source, kind: Format, options: ReadOptions) -> Table | Reading:
    document = documents.parse_json(source.text()) if kind is Format.json else None
    if found := documents.records_in(document, options):
        return records.table_of_records(lambda: enumerate(found, 1), options.names, "Record")
    if options.wants_table and kind in _ONLY_SYMBOLS:
        cause = f"Columns and dates need a table or lines, and this is {kind}."
        raise ReadError(cause, "Leave them out, or choose another format.", "format")
    match kind:
        case Format.json:
            return documents.read_json(document, options)
        case Format.jsonl:
            return records.table_of_records(lambda: records.json_lines(source), options.names)
        case Format.xes:
            return records.xes_table(source, options.names)
        case Format.xlsx:
            from nextsym_app.reading.workbooks import workbook_table

            return workbook_table(source, options.sheet)
        case Format.parquet:
            from nextsym_app.reading.arrow import parquet_table

            return parquet_table(source)
        case Format.fasta:
            return documents.read_fasta(source.text())
        case Format.fastq:
            return documents.read_fastq(source.text())
        case Format.chars:
            return _characters(source.text(), options.missing or [])
        case Format.words:
            return delimited.table_of_words(source.text())
        case Format.lines:
            return delimited.table_of_lines(source)
    if delimiter := formats.delimiter_for(source, options):
        return delimited.delimited_table(source, delimiter)
    is_column = kind is Format.csv and not any("," in line for line in source.sample[1:])
    return delimited.delimited_table(source, ",") if is_column else delimited.table_of_lines(source)


def _characters(text: str, missing: list[str]) -> Reading:
    if not text.strip():
        raise ReadError("It is empty.", "Give it some text.")
    text = text if "\n" in text.rstrip("\n") else text.rstrip("\n")
    run = [None if each in missing else each for each in text] if missing else text
    return Reading([run], f"text of {counted(len(text), 'character')}")
