"""The digest of a user's code follows what the code does, not how it is written."""

import importlib
import sys
from functools import partial
from types import ModuleType

import pytest

from toposom.utils.source_digest import source_digest

CODE = """
def helper(x):
    return x + 1

def score(x, power=2):
    return helper(x) ** power

class Timer:
    def tick(self):
        return 5
"""
EDITS = [("x + 1", "x + 2"), ("power=2", "power=3"), ("return 5", "return 6")]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_and_import(code):
        (tmp_path / "digested.py").write_text(code)
        importlib.invalidate_caches()
        return importlib.reload(importlib.import_module("digested"))

    yield write_and_import
    sys.modules.pop("digested", None)


@pytest.fixture
def in_notebook(monkeypatch):
    def run_cell(code):
        monkeypatch.setitem(sys.modules, "notebook_cells", module := ModuleType("notebook_cells"))
        exec(code, vars(module))
        return module

    return run_cell


def test_comments_docstrings_and_formatting_change_nothing(imported):
    before = source_digest(imported(CODE).score)
    documented = CODE.replace("    return x + 1", '    """Adds one."""\n    return (x+1)  # Why.')
    module = imported(f'"""My scores."""\n{documented}')
    for obj in (module, module.score, module.Timer, module.Timer(), partial(module.score, 1)):
        assert source_digest(obj) == before


@pytest.mark.parametrize("edit", EDITS)
def test_a_changed_line_anywhere_in_the_module_changes_it(imported, edit):
    before = source_digest(imported(CODE).score)
    assert source_digest(imported(CODE.replace(*edit)).score) != before


def test_an_edit_counts_only_once_it_is_imported(imported, tmp_path):
    module = imported(CODE)
    before = source_digest(module.score)
    (tmp_path / "digested.py").write_text(CODE.replace("x + 1", "x + 100"))
    assert source_digest(module.score) == before


@pytest.mark.parametrize("edit", EDITS)
def test_code_without_a_source_file(in_notebook, edit):
    before = source_digest(in_notebook(CODE).score)
    assert source_digest(in_notebook(f"# A remark.\n\n{CODE}").score) == before
    assert source_digest(in_notebook(CODE.replace(*edit)).score) != before
