"""Tables as CSV, Markdown and LaTeX, in which a name is only ever text."""

import re
from pathlib import Path

import pandas as pd

from toposom.utils.storage import write_bytes

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # They would extend a row's \\.
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"ρ": r"$\rho$", "σ": r"$\sigma$", "′": "$'$", "×": r"$\times$", "−": "$-$"}
)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.map(_no_formula).rename(columns=_no_formula)
    # The byte-order mark tells Excel that this is UTF-8.
    write_bytes(path, safe.to_csv(index=False).encode("utf-8-sig"))


def export(table: pd.DataFrame, stem: Path) -> None:
    """Writes STEM.csv with all digits, and STEM.md and STEM.tex with three decimals."""
    write_csv(table, stem.with_suffix(".csv"))
    rows = [table.columns, *table.to_numpy(dtype=object)]
    is_number = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    rule = "|" + "".join(" ---: |" if each else " --- |" for each in is_number)
    first, *lines = ("| " + " | ".join(map(_markdown, row)) + " |" for row in rows)
    write_bytes(stem.with_suffix(".md"), "\n".join([first, rule, *lines, ""]).encode())
    layout = "".join("r" if each else "l" for each in is_number)
    first, *lines = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", first, r"\hline", *lines, r"\hline"]
    write_bytes(stem.with_suffix(".tex"), "\n".join([*lines, r"\end{tabular}", ""]).encode())


def rounded(cell: object, digits: int = 3) -> str:
    if isinstance(cell, float):
        return f"{cell:z.{digits}f}" if cell == cell else ""
    return " ".join(str(cell).split())


def _no_formula(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _markdown(cell: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", rounded(cell))


def _latex(cell: object) -> str:
    text = rounded(cell)
    return (text if isinstance(cell, str) else text.replace("-", "−")).translate(_LATEX)
