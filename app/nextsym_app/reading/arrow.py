"""Large tables and Parquet, parsed by Arrow. Only the wanted columns are ever held."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nextsym_app.reading.layout import is_total
from nextsym_app.reading.source import BLOCK, Source, damaged
from nextsym_app.reading.table import Body, Column, Indices, Row, Table, Wanted, as_cell

_FAULTS = (pa.ArrowException, OSError, ValueError, OverflowError)


def csv_body(source: Source, delimiter: str, wanted: Wanted) -> Body | None:
    """None unless every line is one row, with all of its cells."""
    names = list(map(str, range(wanted.width)))
    used = [names[index] for index in wanted.columns]
    options = (
        csv.ReadOptions(column_names=names, block_size=2 * BLOCK),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(include_columns=used, column_types=dict.fromkeys(used, pa.string())),
    )
    parts, last_line = [], b""
    with source.open() as file, suppress(*_FAULTS):
        if wanted.first_line == 1 and file.read(3) != b"\xef\xbb\xbf":
            file.seek(0)
        for _ in range(wanted.first_line - 1):
            file.readline()
        while block := file.read(BLOCK) + file.readline():
            block = block.rstrip(b"\r\n") + b"\n" if len(block) < BLOCK else block
            block.decode()
            parts.append(csv.read_csv(pa.py_buffer(block), *options))
            has_padded_quote = b'"' in block and f'{delimiter} "'.encode() in block
            if has_padded_quote or len(parts[-1]) != block.count(b"\n"):
                return None
            last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
        if not is_total(last_line.decode().split(delimiter)[0].strip('" ')):
            return _body(pa.concat_tables(parts).columns, wanted, "Line")
    return None


def parquet_table(source: Source) -> Table:
    from pyarrow import parquet

    data = pa.py_buffer(source.start())
    try:
        facts = parquet.read_metadata(pa.BufferReader(data))
        groups = list(map(facts.row_group, range(facts.num_row_groups)))
        chunks = [group.column(i) for group in groups for i in range(facts.num_columns)]
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        values = sum(chunk.num_values for chunk in chunks) // max(facts.num_columns, 1)
        source.check_room(size, max(values, facts.num_rows))
        # As dictionaries, a long label that is repeated is held once.
        paths = [facts.schema.column(i).path for i in range(facts.num_columns)]
        file = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=paths)
        names = file.schema_arrow.names
    except _FAULTS as error:
        raise damaged("Parquet", error) from None

    def rows() -> Iterator[Row]:
        yield 0, names
        number = size = 0
        try:
            for batch in file.iter_batches(1024):
                for values in zip(*map(_in_microseconds, batch.columns), strict=True):
                    row = [as_cell(value.as_py()) for value in values]
                    source.check_room(size := size + sum(map(len, row)))
                    yield (number := number + 1), row
        except _FAULTS as error:
            raise damaged("Parquet", error) from None

    def in_bulk(wanted: Wanted) -> Body | None:
        with suppress(*_FAULTS, KeyError):
            used = [names[index] for index in wanted.columns]
            table = file.read(used).slice(wanted.first_line - 1)
            return _body([_in_microseconds(table[name]) for name in used], wanted, "Row")
        return None

    return Table(rows, place="Row", is_named=True, in_bulk=in_bulk)


def _in_microseconds(values: Any) -> Any:
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us", values.type.tz), safe=False)
    return values


def _body(arrays: list[Any], wanted: Wanted, place: str) -> Body | None:
    body = Body(np.arange(len(arrays[0]), dtype=np.int32) + wanted.first_line, {})
    for index, values in zip(wanted.columns, arrays, strict=True):
        if index in wanted.times and (instants := _instants(values)) is not None:
            body.instants[index] = _integers(instants.cast(pa.int64()).combine_chunks())
            continue
        coded = values.dictionary_encode().combine_chunks()
        # Encoded once more, the codes count in the order of first rows, and a null has one.
        codes = coded.indices.dictionary_encode(null_encoding="encode")
        levels = map(as_cell, coded.dictionary.take(codes.dictionary).to_pylist())
        body.columns[index] = Column.of(levels, _integers(codes.indices), body.lines, place)
    if not (wanted.keeps_gaps or body.instants) and all(
        "" in column.levels for column in body.columns.values()
    ):
        return None  # there may be empty rows to leave out
    return body


def _integers(values: Any) -> Indices:
    return cast(Indices, np.from_dlpack(values))


def _instants(values: Any) -> Any:
    """For times in ISO 8601, all with an offset or all without, or else None."""
    kind = values.type
    if values.null_count or not (pa.types.is_string(kind) or pa.types.is_timestamp(kind)):
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.timestamp("us", zone))
    return None
