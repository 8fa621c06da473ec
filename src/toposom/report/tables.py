"""A run's numbers as tables, for its page, the terminal and W&B."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from natsort import natsorted

from toposom.report.scorecard import Metrics, scorecard, with_interval
from toposom.run_folder import RunFolder


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def transposed(self) -> "Table":
        columns, *rows = zip(self.columns, *self.rows, strict=True)
        return Table(self.title, columns, rows)

    def as_text(self, most: int = 12) -> str:
        lines = [self.columns, *self.rows[:most]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        rest = [f"... and {len(self.rows) - most} more"] if len(self.rows) > most else []
        return "\n".join(text + rest)


def motif_table(metrics: Metrics) -> Table:
    rows = [
        (row.motif.name, row.motif.measure, row.figure, row.verdict)
        for row in scorecard(metrics)
        if row.key
    ]
    return Table("Scorecard", ("motif", "measure", "value [95% interval]", "verdict"), rows)


def detail_tables(metrics: Metrics) -> list[Table]:
    """Those that have rows. The first column of each finds its rows."""
    layouts = {
        "Contrasts": {
            "held-out d′": "dprime_heldout",
            "p": "p",
            "highest d′": "dprime_max",
            "lowest d′": "dprime_min",
            "share of units": "fraction",
            "Moran's I": "morans_i",
            "patches": "patches",
        },
        "Spatial RSA": {
            "center bias": "center_bias",
            "p of the bias": "center_bias_p",
            "highest ρ": "rho_max",
            "share significant": "significant_fraction",
            "whole layer ρ": "rho_layer",
            "undefined locations": "undefined_locations",
        },
        "Noise ceilings": {"lower": "noise_ceiling_lower", "upper": "noise_ceiling_upper"},
        "The sheet against brain regions": {
            "whole map ρ": "rho_map",
            "backbone ρ": "rho_backbone",
            "highest searchlight ρ": "rho_max",
        },
    }
    tables = (_table(title, columns, metrics) for title, columns in layouts.items())
    return [table for table in tables if table.rows]


def summary(folder: RunFolder) -> str:
    """What a run prints at its end."""
    metrics = folder.metrics()
    motifs = motif_table(metrics)
    # The scorecard stands for the contrasts only where it covers most motifs.
    tables = [motifs] if len(motifs.rows) > 3 else detail_tables(metrics)[:2]
    errors = [
        f"{k[4:].replace('_', ' ')} {v:.4g}" for k, v in metrics.items() if k.startswith("som/")
    ]
    files = f"Run folder: {folder.path}\nReport:     {folder.report}"
    return "\n\n".join(filter(None, [*(t.as_text() for t in tables), ", ".join(errors), files]))


def _table(title: str, columns: Mapping[str, str], metrics: Metrics) -> Table:
    marker = f"/{next(iter(columns.values()))}"
    folders = [key.removesuffix(marker) for key in metrics if key.endswith(marker)]
    rows = [
        [folder]
        + [
            with_interval(metrics, k) if (k := f"{folder}/{n}") in metrics else ""
            for n in columns.values()
        ]
        for folder in natsorted(folders)
    ]
    return Table(title, ["", *columns], rows)
