"""Reports, comparisons and the W&B code take whatever benchmarks a run has."""

import ast
import re

import pytest
from support import ROOT, read_json

from toposom.analyses.analysis import Benchmark
from toposom.benchmarks import built_in, motif_names

PACKAGE = ROOT / "src/toposom"
GENERIC = [
    path
    for folder in ("report", "comparison", "experiment/tracking")
    for path in sorted((PACKAGE / folder).rglob("*"))
    if path.suffix in (".py", ".html", ".js")
]


def particular_names():
    """Of the built-in benchmarks, their motifs and their measures."""
    names = {*motif_names(), *motif_names().values()}
    for analysis in built_in():
        if isinstance(analysis, Benchmark):
            names |= {analysis.name, *analysis.subtopics}
    stored = read_json(ROOT / "tests/fixtures/versions_of_analyses.json")
    keys = (key for name in names & stored.keys() for key in stored[name]["numbers"])
    # Measures of one word, such as p, are ordinary words too.
    return names | {key.split("/")[-1] for key in keys if "_" in key.split("/")[-1]}


def named_in(text):
    return sorted(name for name in particular_names() if re.search(rf"\b{re.escape(name)}\b", text))


def code_of(path):
    """Without comments and docstrings, which may give examples."""
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".py":
        return text
    return ast.unparse(ast.parse(re.sub(r'""".*?"""', '""', text, flags=re.DOTALL)))


@pytest.mark.parametrize("path", GENERIC, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_no_benchmark_is_named(path):
    assert named_in(code_of(path)) == []
    assert "toposom.benchmarks." not in path.read_text(encoding="utf-8")


def test_the_search_finds_what_it_looks_for():
    found = named_in(code_of(PACKAGE / "benchmarks/vtc/scoring.py"))
    assert {"cortex", "cortex_layout", "layout_error", "VTC layout"} <= set(found)
