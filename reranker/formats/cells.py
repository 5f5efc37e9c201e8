"""Text in a spreadsheet's cell. `from_cell(to_cell(text))` is the text, and no cell is a formula."""

import re

_NULLS = ("", "NULL", r"\N")  # As databases write a missing value.
_FORMULA = "=+-@＝＋－＠"
# A spreadsheet that expects another separator starts a new cell, or row, in the middle of ours.
_BREAK, _BEFORE_FORMULA = r"([;\t\r\n])", rf"""(?=['" ]*+[{re.escape(_FORMULA)}])"""
_UNMARKED_BREAK = re.compile(_BREAK + _BEFORE_FORMULA)
_MARKED_BREAK = re.compile(_BREAK + "'" + _BEFORE_FORMULA)


def to_cell(text: str) -> str:
    """An apostrophe is the spreadsheets' own mark for "this is text"."""
    text = _UNMARKED_BREAK.sub(r"\1'", text)
    return "'" + text if _needs_mark(text) else text


def from_cell(cell: str) -> str | None:
    if cell.startswith("'") and _needs_mark(cell):
        text = cell[1:]
    elif (text := cell.strip()) in _NULLS:
        return None
    return _MARKED_BREAK.sub(r"\1", text) if "'" in text else text


def _needs_mark(text: str) -> bool:
    """Leading apostrophes are looked past, so that 'tis keeps its own and '=1 gains a second."""
    rest = text.lstrip("'")
    return rest in _NULLS or rest != rest.strip() or rest.lstrip("'\" ").startswith(tuple(_FORMULA))
