"""What a job prints at its end."""

from toposom.report.tables import layer_caveat, summary
from toposom.runs.folder import RunFolder
from toposom.runs.record import RunRecord


def print_results(opening: str, folder: RunFolder, record: RunRecord) -> None:
    """Prints the line `opening`, the main numbers that `folder` holds, and where its files are."""
    results, report = folder.results(), folder.report
    caveat = layer_caveat(record) if results.scorecard else ""
    page = report if report.exists() else f"draw it with `toposom report {folder.path}`"
    files = f"Run folder: {folder.path}\nReport:     {page}"
    print(opening, "\n\n".join(filter(None, [summary(results), caveat, files])), sep="\n")
