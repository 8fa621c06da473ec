"""W&B views of many runs: a saved workspace, and a logged comparison."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toposom.errors import InputError
from toposom.experiment.tracker import Tracker, require_login
from toposom.report.scorecard import MOTIFS
from toposom.report.tables import Table

BACKBONE = "toposom.choices.backbone"
SETS = {"animacy": "animacy_size", "size": "animacy_size"}
MAP_FIGURES = ("animacy_size/preference", "floc/dprime", "emoji/preference", "emoji/dprime")


def scorecard_keys() -> dict[str, str]:
    """Each motif's metric on the published sets."""
    return {
        motif.name: motif.key.replace("*", SETS.get(motif.key.split("/")[1], "floc"))
        for motif in MOTIFS
    }


def build_workspace(entity: str, project: str) -> Any:
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as workspaces
    except ImportError as error:
        raise InputError('In the checkout, run: pip install ".[dashboard]"') from error
    keys = scorecard_keys()
    errors = ("som/quantization_error", "som/topographic_error")
    emerging = [key for key in keys.values() if key.endswith("dprime_heldout")]
    sections: dict[str, list[Any]] = {
        "Training": [
            panels.LinePlot(title=key, x="epoch", y=[key]) for key in (*errors, *emerging)
        ],
        "Scorecard by backbone": [
            panels.BarPlot(
                title=name,
                metrics=[key],
                groupby=panels.Config(BACKBONE),
                groupby_aggfunc="mean",
                groupby_rangefunc="stderr",
            )
            for name, key in keys.items()
        ],
        "Maps": [panels.MediaBrowser(media_keys=[f"figures/{name}"]) for name in MAP_FIGURES],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="toposom",
        sections=[workspaces.Section(name=n, panels=p, is_open=True) for n, p in sections.items()],
    )


def save_workspace(entity: str, project: str) -> str:
    """Returns its address."""
    workspace = build_workspace(entity, project)
    require_login()
    return workspace.save().url


def log_comparison(table: Table, figures: Sequence[Path], folder: Path, project: str) -> None:
    settings = {"mode": os.environ.get("WANDB_MODE", "offline"), "project": project, "timeout": 30}
    tracker = Tracker(settings, folder, name="comparison", job_type="compare")
    tracker.log({}, {f"comparison/{path.stem}": path for path in figures})
    tracker.log_page(folder / "comparison.html", table)
    tracker.finish(succeeded=True)
    if tracker.failure:
        raise InputError(f"W&B failed, but the comparison is in {folder}.")
