"""Do faces lie in the animate zone, and scenes in the inanimate? Fig. 5 of Doshi & Konkle."""

from collections.abc import Sequence

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, Skipped
from toposom.metrics import overlap as measure
from toposom.metrics.preference import preference
from toposom.results import IMAGES
from toposom.utils.schema import Text

# Each category, with its zone's name and that zone's place in the animacy contrast.
EXPECTED = {"faces": ("animate", 0), "scenes": ("inanimate", 1)}
NO_AUC = "one of the zones is empty, or no unit has a d′"


@needs("sheet")
def overlap(evidence: Evidence, zones: Text, localizers: Sequence[Text]) -> Findings:
    """The first of `localizers` that the run has also gives the keys without a set's name."""
    animacy = evidence.images(zones).contrast("animacy")
    sets = evidence.present(localizers)
    if not sets:
        raise Skipped(f"it needs one of the stimulus sets {', '.join(localizers)}")
    zoning, findings, shaped = evidence.responses(zones), Findings(), evidence.sheet.shaped
    zone_map = preference(zoning, animacy.masks)
    findings.about("overlap").keep(preferred=shaped(zone_map.condition), lead=shaped(zone_map.lead))
    for images in sets:
        for category, (zone, side) in EXPECTED.items():
            name = f"{category}_in_{zone}"
            found = measure.overlap(
                (evidence.responses(images.name), *images.contrast(category).pair),
                (zoning, animacy.masks[side], animacy.masks[1 - side]),
                evidence.permutations,
                evidence.bootstrap,
                evidence.random(f"overlap/{images.name}/{name}"),
            )
            prefixes = [f"overlap/{images.name}/{name}"]
            if images is sets[0]:
                prefixes.append(f"overlap/{name}")
            for prefix in prefixes:
                about = findings.about(
                    prefix, "overlap", set=images.name, contrast=category, source=zones
                )
                about.add("auc", found.auc, NO_AUC, over=IMAGES)
                about.add("p", found.p, NO_AUC)
                about.add("p_unit_shuffle", found.p_unit_shuffle, NO_AUC)
                about.keep(scores=shaped(evidence.dprime(images.name, category)))
    return findings
