"""Self-contained HTML pages. All text is escaped."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from PIL import Image

from toposom.plots.style import DPI, unwritable
from toposom.report.explorer import explorer_of
from toposom.report.headline import headline
from toposom.report.motifs import MOTIFS
from toposom.report.scorecard import scorecard
from toposom.report.tables import detail_tables, interval_note, layer_caveat, set_facts
from toposom.results import Results
from toposom.runs.folder import RunFolder
from toposom.runs.record import RunRecord
from toposom.utils.storage import write_bytes

SCREEN_DPI = 115
LARGEST_PNG = 250_000
"""In bytes. A larger figure is like a photograph, and goes into a page as a JPEG."""
QUESTIONS = {
    "own": "What do your own analyses find?",
    "finetune": "What did fine-tuning change?",
    "preference": "What does each part of the sheet prefer?",
    "selectivity": "How selective are its units?",
    "motifs": "Do the motifs fit together as in cortex?",
    "brain": "How close is it to the human brain?",
    "fit": "Is the map smooth and faithful?",
}


def write_page(path: Path, package: str, template: str, **content: object) -> None:
    """The `template` of `package` may build on the report's."""
    loader = ChoiceLoader([PackageLoader(name) for name in (package, "toposom.report")])
    pages = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    write_bytes(path, pages.get_template(template).render(content).encode())


def embedded(png: Path) -> dict[str, object]:
    """A figure's source and its width on the page, so that text has one size in all figures."""
    kind, content, svg = "png", png.read_bytes(), png.with_suffix(".svg")
    image = Image.open(io.BytesIO(content))
    inches = image.width / round(image.info.get("dpi", [DPI])[0])
    if svg.exists() and unwritable(text := svg.read_text(encoding="utf-8")):
        kind, content = "svg+xml", text.encode()  # The reader's browser may have the letters.
    elif len(content) > LARGEST_PNG or image.width > inches * DPI + 1:
        image.thumbnail((round(inches * DPI), image.height))
        kind, file = "jpeg", io.BytesIO()
        image.convert("RGB").save(file, kind, quality=85, subsampling=0)
        content = file.getvalue()
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return {"source": source, "width": round(inches * SCREEN_DPI)}


def write_report(folder: RunFolder, record: RunRecord, results: Results) -> None:
    scores, tables = scorecard(results), detail_tables(results)
    figures = [each | embedded(folder.path / each["file"]) for each in record.figures]
    lead, rest = figures[:1], figures[1:]
    sections = [
        (key, question, [each for each in rest if _section(each) == key], tables.get(key, {}))
        for key, question in QUESTIONS.items()
    ]
    write_page(
        folder.report,
        "toposom.report",
        "report.html",
        record=record,
        headline=headline(results),
        lead=lead,
        explorer=explorer_of(results),
        scorecard=scores,
        interval_note=interval_note(results),
        unmeasured=[motif.name for motif in MOTIFS if not any(s.motif is motif for s in scores)],
        sections=[section for section in sections if any(section[2:])],
        sets=[(each, set_facts(each)) for each in record.sets],
        caveat=layer_caveat(record),
        config=json.dumps(record.config, indent=2, ensure_ascii=False),
    )


def _section(figure: Mapping[str, Any]) -> str:
    """Format 1 noted none."""
    section = figure.get("section", "preference")
    return section if section in QUESTIONS else "own"
