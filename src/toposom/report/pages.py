"""Self-contained HTML pages. All text is escaped."""

import base64
import json
import struct
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from toposom.plots.canvas import DPI
from toposom.report.motifs import MOTIFS
from toposom.report.scorecard import scorecard
from toposom.report.tables import detail_tables, layer_caveat, set_facts
from toposom.results import Results
from toposom.run_folder import RunFolder
from toposom.run_record import RunRecord
from toposom.storage import write_bytes

SCREEN_DPI = 115


def write_page(path: Path, template: str, **content: object) -> None:
    pages = Environment(
        loader=PackageLoader("toposom.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    write_bytes(path, pages.get_template(template).render(content).encode())


def embedded(png: bytes) -> dict[str, object]:
    """An image's source and its width on the page, so that text has one size in all figures."""
    (pixels,) = struct.unpack_from(">I", png, 16)
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"source": source, "width": pixels * SCREEN_DPI // DPI}


def write_report(folder: RunFolder, record: RunRecord, results: Results) -> None:
    scores = scorecard(results)
    figures = [f | embedded((folder.path / f["file"]).read_bytes()) for f in record.figures]
    write_page(
        folder.report,
        "report.html",
        record=record,
        scorecard=scores,
        unmeasured=[motif.name for motif in MOTIFS if not any(s.motif is motif for s in scores)],
        tables=detail_tables(results),
        sets=[(each, set_facts(each)) for each in record.sets],
        caveat=layer_caveat(record),
        figures=figures,
        config=json.dumps(record.config, indent=2, ensure_ascii=False),
    )
