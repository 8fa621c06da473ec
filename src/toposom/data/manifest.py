"""A table of file names and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toposom.arrays import Array
from toposom.data.names import fold, fold_label, match_files
from toposom.data.tables import read_table
from toposom.errors import InputError, listed

FILE_COLUMNS = ("file", "filename", "file name", "file_name", "path", "image")


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Manifest:
    files: list[str]
    """In the folder's natural order, so that sorting the table changes no result."""
    labels: dict[str, Array]
    row_order: list[str]
    """The same files, as the table lists them."""


def read_manifest(path: Path, files_in_folder: Sequence[str]) -> Manifest:
    """Column names and labels come back in lower case."""
    header, rows = _split_header(path, [Row(n, c) for n, *c in read_table(path).itertuples()])
    columns = {name: [row.cells[i] for row in rows] for i, name in enumerate(header) if name}
    names = columns.pop(next(name for name in FILE_COLUMNS if name in columns))
    if nameless := [row.number for row, name in zip(rows, names, strict=True) if not name]:
        raise InputError(f"{path} has no file name in row(s) {listed(nameless)}.")
    indices = match_files(names, files_in_folder, path)
    order = np.argsort(indices)
    return Manifest(
        files=[files_in_folder[index] for index in sorted(indices)],
        labels={
            name: np.array([fold_label(c) for c in cells])[order] for name, cells in columns.items()
        },
        row_order=[files_in_folder[index] for index in indices],
    )


def _split_header(path: Path, table: list[Row]) -> tuple[list[str], list[Row]]:
    """Title rows above the header are passed over."""
    for place, row in enumerate(table):
        header = [fold(cell) for cell in row.cells]
        if not set(header) & set(FILE_COLUMNS):
            continue
        rows = table[place + 1 :]
        if repeated := {name for name in header if name and header.count(name) > 1}:
            raise InputError(f"{path} has more than one column named {listed(repeated)}.")
        last = max(index for index, name in enumerate(header) if name)
        if overlong := [row.number for row in rows if any(row.cells[last + 1 :])]:
            raise InputError(
                f"{path} has cells beyond its last column in row(s) {listed(overlong)}. "
                "Name that column, or quote the cells that hold a separator."
            )
        if not rows:
            raise InputError(f"{path} lists no images.")
        return header, rows
    raise InputError(
        f"{path} has no column of file names. Call it 'file', and separate the columns with "
        "commas, semicolons or tabs."
    )
