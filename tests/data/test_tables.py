from pathlib import Path

import numpy as np
import openpyxl
import pytest

from toposom import InputError
from toposom.data.tables import read_sheets


def read_table(path, sheet=None):
    (table,) = read_sheets(path, sheet).values()
    return table


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["bébé", "Größe", "5 µm", "€", "½ × 2°", "año’s"])
@pytest.mark.parametrize(("mark", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_text_as_spreadsheets_save_it(encoding, word, mark, end):
    text = f",Title\n\n,file,,label\n, 01 ,,{word}\n,,,\n,NA\n"
    Path("t.csv").write_bytes(text.replace(",", mark).replace("\n", end).encode(encoding))
    table = read_table(Path("t.csv"))
    assert table.to_numpy().tolist() == [["Title", ""], ["file", "label"], ["01", word], ["NA", ""]]
    assert (list(table.index), list(table.columns)) == ([1, 3, 4, 6], [0, 1])


def test_numbers_between_spaces_are_cells_but_words_are_not():
    values = np.array([[0, -1.5, np.nan], [2e-9, 3, 4]])
    np.savetxt("t.txt", values)
    np.testing.assert_array_equal(read_table(Path("t.txt")).to_numpy(float), values)
    Path("t.txt").write_text("file name\nface 1 2.png\nface 1 3.png")
    assert read_table(Path("t.txt")).shape == (3, 1)


def test_a_workbook_with_an_error_cell_and_a_second_sheet():
    path = workbook(data=[[], [None, "a ", 1], [None, "#DIV/0!", 2.5]], notes=[["Made in May"]])
    table = read_table(path, "data")
    assert table.to_numpy().tolist() == [["a", "1"], ["#N/A", "2.5"]]
    assert list(table.index) == [2, 3]
    assert list(read_sheets(path)) == ["data", "notes"]
    with pytest.raises(InputError, match="Did you mean data"):
        read_table(path, "date")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("content", [b"", b" \n", b"\x89PNG\0\0\x81\x8d"])
def test_a_file_that_holds_no_table_is_named(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_table(Path(name))
