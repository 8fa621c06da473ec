"""Cells of a table as spreadsheets save it."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from toposom.errors import InputError, first_line

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


def read_table(path: Path) -> list[Row]:
    """Rows of equal length with trimmed cells. Empty rows and columns are left out."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path} is not a table. Save it as CSV UTF-8 or XLSX.")
    try:
        raw = _read_workbook(path) if path.suffix.lower() == ".xlsx" else _read_text(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or XLSX.") from error
    except (OSError, csv.Error, BadZipFile, KeyError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}.") from error
    width = max(map(len, raw), default=0)
    padded = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in raw]
    used = [column for column in range(width) if any(row[column] for row in padded)]
    if not used:
        raise InputError(f"{path} is empty.")
    return [Row(n, [row[c] for c in used]) for n, row in enumerate(padded, start=1) if any(row)]


def _read_text(path: Path) -> list[list[str]]:
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or XLSX.")
    lines = [line for line in text.splitlines() if line.strip()]
    # Commas come last, because they also occur in numbers and labels.
    shared = (mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > len(lines))
    delimiter = next(shared, ",")
    return list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))


def _read_workbook(path: Path) -> list[list[str]]:
    import pandas as pd  # Slow to import, and most runs read no workbook.

    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets ({', '.join(filled)}). Keep only one.")
    return [row for sheet in filled.values() for row in sheet.to_numpy().tolist()]
