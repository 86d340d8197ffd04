"""From files as people save them to sequences. Where a file is ambiguous, reading stops.

`formats` tells what a file is, and `files` opens it as a `Table` of rows. `layout` finds the
header and `columns` picks from it. Then `tables`, `runs` or `events` makes the runs.
"""

from pathlib import Path

from nextsym_app.reading.options import Reading, ReadOptions


def read(data: bytes | Path, name: str, options: ReadOptions, room: int = 1 << 30) -> Reading:
    """`room` is the most bytes to which a packed file, or counted runs, may unpack."""
    # Here, so that `--help` need not wait for numpy.
    from nextsym_app.reading.files import read_source
    from nextsym_app.reading.source import Source

    return read_source(Source(data, name, room), options)
