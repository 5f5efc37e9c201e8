"""Splits delimited text, workbooks and Parquet into rows. Libraries read the cells, and we find the header.

`known` is always the column names that the caller can use, in their `plain` form.
"""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from reranker.formats.export import from_cell
from reranker.formats.json_records import MAX_RECORD_LENGTH, Items
from reranker.formats.names import plain
from reranker.formats.options import Notes
from reranker.formats.problems import Fatal, Place, Problem, quoted

HEADER_WITHIN = 50  # Rows.
SEPARATORS = "\t;,|"
_HEADER_LENGTH = 4_096  # Characters: enough of a line to tell a header and its separator.

Cells = Sequence[Any]


class Row(dict[str, Any]):
    """A record from a table. It has the same keys as every other row, and None for an empty cell."""


def says_total(cell: Any) -> bool:
    return isinstance(cell, str) and plain(cell) in ("total", "totals", "grandtotal", "sum")


def delimited_rows(lines: Iterator[str], known: Collection[str], separator: str | None) -> tuple[str, Items]:
    """Return the separator, which is found from the header unless given, and the rows."""
    head = list(islice(lines, HEADER_WITHIN)) or [""]
    any_separator = f"[{re.escape(separator or SEPARATORS)}]"
    titles = _find_header([re.split(any_separator, line[:_HEADER_LENGTH]) for line in head], known)
    separator = separator or _sniff(head[titles][:_HEADER_LENGTH])
    cells = _split(chain(head[titles:], lines), separator, titles + 1)
    return separator, _under_header(cells, separator) if head[titles].strip() else ()


def workbook_rows(file: BinaryIO, known: Collection[str], notes: Notes) -> Items:
    """Read the sheet with the most known columns, and every other sheet that has the same ones."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {name: rows for name in book.sheet_names if (rows := _sheet(book, name))}
    except CalamineError as error:
        raise OSError(f"it does not open as a workbook ({error}). If it is an archive, unpack it") from error
    titles = {name: _find_header(rows[:HEADER_WITHIN], known) for name, rows in sheets.items()}
    columns = {name: _known_names(rows[titles[name]], known) for name, rows in sheets.items()}
    for name, rows in sheets.items():
        if columns[name] == max(columns.values(), key=len):
            place, numbered = f"sheet {quoted(name)}, row", islice(enumerate(rows, 1), titles[name], None)
            yield from _under_header((f"{place} {number}", [*map(_as_json, cells)]) for number, cells in numbered)
        else:
            notes.left_out[f"sheet with other columns, {quoted(name)}"] += 1


def parquet_rows(file: BinaryIO) -> Items:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise OSError("Parquet needs the `parquet` extra: pip install pyarrow") from error

    try:
        table = pyarrow.parquet.ParquetFile(file)
        # Python's times end at microseconds.
        schema = pyarrow.schema(
            (column.name, pyarrow.timestamp("us", column.type.tz) if hasattr(column.type, "tz") else column.type)
            for column in table.schema_arrow
        )
        rows = (row for batch in table.iter_batches(4096) for row in batch.cast(schema, safe=False).to_pylist())
        cells = chain([schema.names], ([*map(_as_json, row.values())] for row in rows))
        yield from _under_header((f"row {number}", row) for number, row in enumerate(cells))
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise OSError(error) from error


def _known_names(cells: Cells, known: Collection[str]) -> set[str]:
    return {name for cell in cells if isinstance(cell, str) and (name := plain(cell)) in known}


def _find_header(rows: Sequence[Cells], known: Collection[str]) -> int:
    """The index of the first row with the most known names, or else of the widest. The rows above it are titles."""
    sizes = [(len(_known_names(row, known)), sum(bool(str(cell).strip()) for cell in row)) for row in rows]
    return sizes.index(max(sizes))


def _sniff(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(SEPARATORS, key=header.count, reverse=True)
    try:
        return sniffer.sniff(header, SEPARATORS).delimiter
    except csv.Error:
        return ","  # There is only one column.


def _split(lines: Iterator[str], separator: str, first_line: int) -> Iterator[tuple[Place, Cells | Problem]]:
    """Yield each row's cells with the line that it starts on. Only the header may be loosely quoted."""
    csv.field_size_limit(MAX_RECORD_LENGTH)
    header = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    yield first_line, [*map(from_cell, next(header))]
    body = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = first_line + header.line_num + body.line_num
        try:
            yield line, [from_cell(cell) if cell else None for cell in next(body)]
        except StopIteration:
            return
        except csv.Error as error:
            yield line, Problem(f"bad quoting ({error})", 'Write a " in a quoted value as ""')


def _under_header(rows: Iterator[tuple[Place, Any]], separator: str | None = None) -> Items:
    """Name each row's cells after those of the first. With a `separator`, a row that is split wrongly is an error."""
    place, first = next(rows)
    header: list[Any] = [None if cell is None else str(cell) for cell in first]
    while header and not header[-1]:
        header.pop()
    width, names = len(header), [name.casefold() for name in header if name]
    if twice := [name for name in names if names.count(name) > 1]:
        yield place, Fatal(f"two columns are called {quoted(twice[0])}", "Rename one")
    for place, cells in rows:
        if isinstance(cells, Problem):
            yield place, cells
        elif cells.count(None) == len(cells) or cells[:width] == header:  # Joined files repeat their header.
            continue
        elif separator and len(cells) != width and _is_split_wrongly(cells, width):
            remedy = f"Quote any value that holds {separator!r}, or pass --separator"
            yield place, Problem(f"{width} columns, but {len(cells)} in this row", remedy)
        else:
            yield place, Row({name: cell for name, cell in zip_longest(header, cells) if name is not None})


def _is_split_wrongly(cells: Cells, width: int) -> bool:
    """Whether a row is not split at all, or has values beyond the header. A report may put "Total" there."""
    beyond = [cell for cell in cells[width:] if cell is not None]
    return not says_total(beyond[-1]) if beyond else len(cells) == 1


def _sheet(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """Read a sheet. A cell that is merged down several rows, as a pivot table's query is, is copied to each."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _as_json(cell: Any) -> Any:
    """Convert a typed cell to the value that JSON would hold."""
    if isinstance(cell, (str, bytes)):
        return from_cell(cell if isinstance(cell, str) else cell.decode())
    if isinstance(cell, (date, time)):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, (float, Decimal)):
        number = float(cell)
        return None if number != number else int(number) if number.is_integer() and abs(number) < 2**53 else number
    return cell
