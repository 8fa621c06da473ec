"""A matrix out of a CSV or XLSX table, with or without names along its edges."""

from itertools import dropwhile
from pathlib import Path

import numpy as np

from toposom.arrays import Array
from toposom.data.names import NAME_HINT
from toposom.data.tables import Row, read_table
from toposom.errors import InputError


def read_matrix(path: Path) -> tuple[Array, tuple[str, ...]]:
    """The numbers, and the names of their rows, if any."""
    rows = list(dropwhile(_is_title, read_table(path)))
    header = None
    if rows and _is_header(rows[0].cells):
        header, rows = rows[0].cells, rows[1:]
    if not rows:
        raise InputError(f"{path} holds no numbers.")
    first = [row.cells[0] for row in rows]
    named_rows = all(first) and not any(map(_is_number, first))
    if header:  # In a square table, a first column called image_1 is data.
        is_square = len(rows) == len(header)
        named_rows |= not header[0] or (not is_square and bool(NAME_HINT.search(header[0])))
    skip = int(named_rows)
    values = np.array([[_number(path, row, cell) for cell in row.cells[skip:]] for row in rows])
    names = first if named_rows else None
    if header and values.shape[0] == values.shape[1]:
        # R writes no corner cell, which shifts the header one place to the left.
        columns = header[:-1] if named_rows and not header[-1] else header[skip:]
        if names and sorted(names) == sorted(columns):
            values = values[:, [columns.index(name) for name in names]]
        names = names or columns
    # Row numbers, as pandas writes them, name no image.
    counted = names == [str(number) for number in range(len(rows))]
    return values, tuple(names) if names and not counted else ()


def _is_title(row: Row) -> bool:
    return len(row.cells) > 2 and not any(row.cells[1:]) and not _is_number(row.cells[0])


def _is_header(cells: list[str]) -> bool:
    """Names, or whole numbers after an empty corner. Other numbers follow a blank diagonal."""
    if cells[0] and not _is_number(cells[0]) and all(map(str.isdigit, cells[1:])):
        return bool(NAME_HINT.fullmatch(cells[0]))
    if not any(map(_is_number, cells[1:] or cells)):
        return any(cells[1:] or cells)
    return not cells[0] and len(set(cells)) == len(cells) and all(map(str.isdigit, cells[1:]))


def _is_number(cell: str) -> bool:
    try:
        _parse(cell)
    except ValueError:
        return False
    return True


def _parse(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def _number(path: Path, row: Row, cell: str) -> float:
    if cell and not _is_number(cell):
        raise InputError(
            f"{path}, row {row.number}: {cell!r} is not a number. "
            "Keep only the matrix, with one row and one column of image names at most."
        )
    return _parse(cell) if cell else np.nan
