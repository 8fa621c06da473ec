"""Tables as CSV, Markdown and LaTeX, in which a name is only ever text."""

import codecs
import re
from pathlib import Path

import pandas as pd

from toposom.utils.storage import atomic_write, write_bytes

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # They would extend a row's \\.
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"ρ": r"$\rho$", "σ": r"$\sigma$", "′": "$'$", "×": r"$\times$", "−": "$-$"}
)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes a table so that a spreadsheet takes its text for text."""
    safe = table.apply(_without_formulas).rename(columns=_no_formula)
    # The byte-order mark tells Excel that this is UTF-8.
    with atomic_write(path) as file:
        file.write(codecs.BOM_UTF8)
        safe.to_csv(file, index=False)


def export(table: pd.DataFrame, stem: Path) -> None:
    """Writes STEM.csv with all digits, and STEM.md and STEM.tex with three decimals."""
    write_csv(table, stem.with_suffix(".csv"))
    is_number = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    write_bytes(stem.with_suffix(".md"), _markdown_table(table, is_number).encode())
    write_bytes(stem.with_suffix(".tex"), _latex_table(table, is_number).encode())


def rounded(cell: object, digits: int = 3) -> str:
    if isinstance(cell, float):
        is_small = 1e-12 < abs(cell) < 10**-digits / 2  # Anything less is a rounding error.
        return f"{cell:.1e}" if is_small else f"{cell:z.{digits}f}" if cell == cell else ""
    return " ".join(str(cell).split())


def _without_formulas(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    # A study's table has few distinct cells among very many.
    guarded = {cell: safe for cell in column.unique() if (safe := _no_formula(cell)) is not cell}
    return column.map(lambda cell: guarded.get(cell, cell)) if guarded else column


def _no_formula(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _markdown_table(table: pd.DataFrame, is_number: list[bool]) -> str:
    cells = table.map(_markdown).rename(columns=_markdown)
    sides = ["right" if number else "left" for number in is_number]
    # Otherwise a model called 007 or 1e3 would be rewritten as a number.
    return cells.to_markdown(index=False, colalign=sides, disable_numparse=True) + "\n"


def _latex_table(table: pd.DataFrame, is_number: list[bool]) -> str:
    cells = table.map(_latex).rename(columns=_latex)
    # With \hline in place of pandas' rules, the table needs no LaTeX package.
    rules = [{"selector": f"{at}rule", "props": ":hline;"} for at in ("top", "mid", "bottom")]
    style = cells.style.hide(axis="index").set_table_styles(rules)
    # By default pandas leaves out the last rows of a very large table.
    with pd.option_context("styler.render.max_elements", table.size + 1):
        return style.to_latex(column_format="".join("r" if number else "l" for number in is_number))


def _markdown(cell: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", rounded(cell))


def _latex(cell: object) -> str:
    text = rounded(cell)
    return (text if isinstance(cell, str) else text.replace("-", "−")).translate(_LATEX)
