"""Rows from tables: delimited text, workbooks and Parquet. Libraries read them; we find the header by its names."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO

from reranker.formats.cells import from_cell
from reranker.formats.json_records import MAX_RECORD_LENGTH, Items
from reranker.formats.names import plain
from reranker.formats.notes import Notes
from reranker.formats.problems import Fatal, Place, Problem, Problems, quoted

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

HEADER_WITHIN = 50  # Rows.
SEPARATORS = "\t;,|"
_HEADER_LENGTH = 4_096  # Characters: enough of a line to tell a header and its separator.
_TOTALS = ("total", "totals", "grandtotal", "sum")

Cells = Sequence[Any]


class Row(dict[str, Any]):
    """A record from a table: its keys are those of every other row, and an empty cell is None."""


def says_total(cell: Any) -> bool:
    return isinstance(cell, str) and plain(cell) in _TOTALS


class Tables:
    """`known` are the names of the columns that the caller can use, in their `plain` form."""

    def __init__(self, known: Collection[str], problems: Problems, notes: Notes) -> None:
        self.separator: str | None = None  # Of delimited text, once it has been found.
        self._known, self._problems, self._notes = known, problems, notes

    def delimited(self, lines: Iterator[str], separator: str | None) -> Items:
        head = list(islice(lines, HEADER_WITHIN))
        if not "".join(head).strip():
            return iter(())
        any_separator = f"[{re.escape(separator or SEPARATORS)}]"
        above = self._header_among([re.split(any_separator, line[:_HEADER_LENGTH]) for line in head])
        self.separator = separator or _sniff(head[above][:_HEADER_LENGTH])
        return self._rows(self._split(chain(head[above:], lines), self.separator, above))

    def workbook(self, file: BinaryIO) -> Items:
        """The sheet with the most columns that we know, and every other that has the same ones."""
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {name: _sheet(book, name) for name in book.sheet_names}
        except CalamineError as error:
            raise OSError(f"it does not open as a workbook ({error}). If it is an archive, unpack it") from error
        above = {name: self._header_among(rows[:HEADER_WITHIN]) for name, rows in sheets.items() if rows}
        names = {name: self._known_in(sheets[name][row]) for name, row in above.items()}
        best = max(names.values(), key=len, default=None)
        for name, row in above.items():
            if names[name] == best:
                rows = enumerate(sheets[name][row:], row + 1)
                yield from self._rows((f"sheet {quoted(name)}, row {n}", [*map(_value, cells)]) for n, cells in rows)
            else:
                self._notes.left_out[f"sheet with other columns, {quoted(name)}"] += 1

    def parquet(self, file: BinaryIO) -> Items:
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
            cells = chain([schema.names], ([*map(_value, row.values())] for row in rows))
            yield from self._rows((f"row {number}", row) for number, row in enumerate(cells))
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise OSError(error) from error

    def _known_in(self, cells: Cells) -> set[str]:
        return {name for cell in cells if isinstance(cell, str) and (name := plain(cell)) in self._known}

    def _header_among(self, rows: Sequence[Cells]) -> int:
        """The first row with the most names that we know, or else the widest. Rows above it are titles."""
        sizes = [(len(self._known_in(row)), sum(bool(str(cell).strip()) for cell in row)) for row in rows]
        return sizes.index(max(sizes))

    def _split(self, lines: Iterable[str], separator: str, above: int) -> Iterator[tuple[Place, Cells]]:
        csv.field_size_limit(MAX_RECORD_LENGTH)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
        yield above + 1, [*map(from_cell, next(reader))]
        above += reader.line_num
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line = above + 1 + reader.line_num
            try:
                yield line, [from_cell(cell) if cell else None for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                self._problems.add(line, Problem(f"bad quoting ({error})", 'Write a " in a quoted value as ""'))

    def _rows(self, rows: Iterator[tuple[Place, Cells]]) -> Items:
        """Each row under the names of the first."""
        place, first = next(rows)
        header = [None if cell is None else str(cell) for cell in first]
        while header and not header[-1]:
            header.pop()
        width, names = len(header), [name.casefold() for name in header if name]
        if twice := [name for name in names if names.count(name) > 1]:
            self._problems.add(place, Fatal(f"two columns are called {quoted(twice[0])}", "Rename one"))
        for place, cells in rows:
            if cells.count(None) == len(cells) or cells[:width] == header:  # Joined files repeat their header.
                continue
            beyond = [cell for cell in cells[width:] if cell is not None]
            if self.separator and ((beyond and not says_total(beyond[-1])) or len(cells) == 1 < width):
                remedy = f"Quote any value that holds {self.separator!r}, or pass --separator"
                self._problems.add(place, Problem(f"{width} columns, but {len(cells)} in this row", remedy))
                continue
            row = Row(zip(header, chain(cells, [None] * width), strict=False))  # type: ignore[arg-type]
            row.pop(None, None)  # type: ignore[call-overload]
            yield place, row


def _sheet(book: "CalamineWorkbook", name: str) -> list[list[Any]]:
    """A cell that is merged down several rows, as a pivot table's query is, belongs to each of them."""
    from python_calamine import MergedCellsNotSupported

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


def _sniff(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(SEPARATORS, key=header.count, reverse=True)
    with suppress(csv.Error):
        return sniffer.sniff(header, SEPARATORS).delimiter
    return ","  # There is one column.


def _value(cell: Any) -> Any:
    """A typed cell as JSON would hold it."""
    if isinstance(cell, str | bytes):
        return from_cell(cell if isinstance(cell, str) else cell.decode())
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, float | Decimal):
        number = float(cell)
        return None if number != number else int(number) if number.is_integer() and abs(number) < 2**53 else number
    return cell
