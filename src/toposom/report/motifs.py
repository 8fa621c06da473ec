"""The motifs of the ventral stream that a sheet is scored on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from toposom.data.names import fold
from toposom.report import verdicts
from toposom.results import Results, Topic


@dataclass(frozen=True)
class Motif:
    """One row of the scorecard.

    Attributes:
        key: In the `verdicts` of run.json.
        analysis: With `contrast` and `measure`, which number stands for the motif.
        label: That measure in words.
        details: Other measures to show, by their words.
        human: The measure that gives the same number for people.
    """

    key: str
    name: str
    analysis: str
    contrast: str
    measure: str
    label: str
    judge: verdicts.Judge
    details: Mapping[str, str]
    paper: str = "not measured"
    paper_setup: str = "The paper makes no such comparison."
    human: str = ""

    def topics(self, results: Results) -> list[Topic]:
        """One for each set that measures the motif, in the order of the run."""
        found = (t for t in results.topics(self.analysis) if fold(t.contrast) == self.contrast)
        by_set: dict[str, Topic] = {}
        for topic in found:
            if results.row(topic, self.measure):
                by_set.setdefault(topic.set, topic)
        return list(by_set.values())


def _selective(key: str, name: str, contrast: str, judge: verdicts.Judge, *paper: str) -> Motif:
    details = {"extent": "patch_extent"}
    if judge is verdicts.zones:
        details = {"other side": "dprime_heldout_reverse", "extent": "zone_extent"}
    details |= {"p": "p", "Moran's I": "morans_i"}
    return Motif(
        key, name, "selectivity", contrast, "dprime_heldout", "held-out d′", judge, details, *paper
    )


def _texforms(contrast: str, paper: float) -> Motif:
    details = {"p": "map_p", "|d′| originals": "effect_originals", "texforms": "effect_texforms"}
    setup = "The texforms' contrast is not stated, and r depends on it."
    names = f"texforms_{contrast}", f"Texforms: {contrast}"
    judge = partial(verdicts.texforms, paper)
    return Motif(*names, "texforms", contrast, "map_r", "map r", judge, details, str(paper), setup)


def _overlap(category: str, zone: str, *paper: float) -> Motif:
    setup = "Two other localizers; p from shuffling units, which overstates significance."
    names = f"{category}_in_{zone}", f"{category.capitalize()} in {zone} zone"
    judge, both = partial(verdicts.overlap, min(paper)), ", ".join(map(str, paper))
    return Motif(*names, "overlap", category, "auc", "AUC", judge, {}, both, setup)


_ZONES = "large zones", "Judged by eye, on the Konkle & Caramazza images."
_PATCH = "present", "Two other localizers; the unit was chosen on the same images."
_NO_PATCH = "not localized", "Judged by eye, on another localizer."

MOTIFS = (
    _selective("animacy_zones", "Animacy zones", "animacy", verdicts.zones, *_ZONES),
    _selective("size_zones", "Size zones", "size", verdicts.zones, *_ZONES),
    _selective("face_patch", "Face patch", "faces", verdicts.patch, *_PATCH),
    _selective("scene_patch", "Scene patch", "scenes", verdicts.patch, *_PATCH),
    _selective("body_patch", "Body patch", "bodies", verdicts.body_patch, *_NO_PATCH),
    _texforms("animacy", 0.93),
    _texforms("size", 0.85),
    _overlap("faces", "animate", 0.88, 0.73),
    _overlap("scenes", "inanimate", 0.75, 0.65),
    Motif(
        "tripartite",
        "Tripartite organization",
        *("tripartite", "", "tripartite_index", "index"),
        verdicts.tripartite,
        {"human": "human_tripartite_index"},
        "four-way, not tripartite",
        "Judged by eye; the index is not in the paper.",
        "human_tripartite_index",
    ),
    Motif(
        "human_geometry",
        "Human geometry",
        *("tripartite", "", "brain_rho_subjects", "ρ per subject"),
        verdicts.human_geometry,
        {
            "human": "human_rho_subjects",
            "at worst": "human_rho_subjects_worst",
            "ρ with the mean RDM": "brain_rho",
        },
        human="human_rho_subjects",
    ),
    Motif(
        "cortex_layout",
        "VTC layout",
        *("cortex", "", "layout_error", "error"),
        verdicts.cortex_layout,
        {
            "human": "layout_error_ceiling",
            "at worst": "layout_error_ceiling_worst",
            "chance": "layout_error_chance",
            "r": "layout_r",
        },
        human="layout_error_ceiling",
    ),
    Motif(
        "cortex_geometry",
        "VTC geometry",
        *("cortex", "", "geometry_rho", "ρ per subject"),
        verdicts.cortex_geometry,
        {
            "human": "geometry_rho_ceiling",
            "at worst": "geometry_rho_ceiling_worst",
            "chance": "geometry_rho_chance",
            "p": "geometry_rho_p",
            "backbone": "geometry_rho_backbone",
        },
        human="geometry_rho_ceiling",
    ),
)
