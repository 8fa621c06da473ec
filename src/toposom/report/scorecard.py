"""The papers' motifs, and whether a run's numbers show them. docs/methods.md gives the criteria."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

Metrics: TypeAlias = Mapping[str, float | None]

SIGNIFICANT = 0.05
LARGE_DPRIME = 0.8
CLUSTERED = 0.5
NEAR_PAPER = 0.1
PREFERRED_SETS = ("animacy_size", "floc", "cohen", "color_localizer", "twins78", "objects92")

REPLICATES, FALLS_SHORT, FAILS = "replicates", "falls short", "fails"
UNDEFINED, NOT_MEASURED = "undefined", "not measured"


class _Missing(Exception):
    """A criterion's number is null, or its analysis did not run."""


@dataclass(frozen=True)
class Motif:
    name: str
    measure: str
    key: str
    """With a leading *, that of any set: the first of PREFERRED_SETS that has it."""
    judge: Callable[[Callable[[str], float]], str]
    """Takes a lookup of the numbers that share the key's folder."""
    details: Mapping[str, str]
    paper: str
    paper_setup: str
    human_key: str | None = None

    def key_in(self, metrics: Metrics) -> str | None:
        if not self.key.startswith("*"):
            return self.key if self.key in metrics else None
        sets = [*PREFERRED_SETS, *(key.split("/")[0] for key in metrics)]
        keys = (name + self.key[1:] for name in sets if name != "texforms")
        return next((key for key in keys if key in metrics), None)

    def verdict(self, metrics: Metrics, key: str | None) -> str:
        if key is None or key not in metrics:
            return NOT_MEASURED

        def sibling(name: str) -> float:
            value = metrics.get(f"{key.rpartition('/')[0]}/{name}")
            if value is None:
                raise _Missing
            return value

        try:
            return self.judge(sibling)
        except _Missing:
            return UNDEFINED


def _patch(value: Callable[[str], float]) -> str:
    if value("p") > SIGNIFICANT or value("morans_i") < CLUSTERED:
        return FAILS
    return REPLICATES if value("dprime_heldout") >= LARGE_DPRIME else FALLS_SHORT


def _zones(value: Callable[[str], float]) -> str:
    first = _patch(value)
    if first == FAILS or value("p_reverse") > SIGNIFICANT:
        return FAILS
    return first if value("dprime_heldout_reverse") <= -LARGE_DPRIME else FALLS_SHORT


def _body_patch(value: Callable[[str], float]) -> str:
    return {REPLICATES: "present", FALLS_SHORT: "weak", FAILS: "absent"}[_patch(value)]


def _texforms(paper: float, value: Callable[[str], float]) -> str:
    if value("map_p") > SIGNIFICANT:
        return FAILS
    strong = value("map_r") >= paper - NEAR_PAPER and value("effect_originals") >= LARGE_DPRIME
    return REPLICATES if strong else FALLS_SHORT


def _overlap(value: Callable[[str], float]) -> str:
    if value("p") <= SIGNIFICANT:
        return REPLICATES
    return FALLS_SHORT if value("auc_low") > 0.5 else FAILS


def _tripartite(value: Callable[[str], float]) -> str:
    if value("tripartite_index_high") < value("human_tripartite_index_low"):
        return "below human"
    return "tripartite" if value("tripartite_index_low") > 0 else "unclear"


def _human_geometry(value: Callable[[str], float]) -> str:
    reaches = value("brain_rho_subjects_high") >= value("human_rho_subjects")
    return "at ceiling" if reaches else "below human"


_ZONE = {"other side": "dprime_heldout_reverse", "p": "p", "Moran's I": "morans_i"}
_PATCH = {"p": "p", "Moran's I": "morans_i"}
_TEXFORM = {"p": "map_p", "|d′| originals": "effect_originals", "texforms": "effect_texforms"}
_OVERLAP = {"p": "p", "p by unit shuffle": "p_unit_shuffle"}
_BY_EYE = "Judged by eye, on the Konkle & Caramazza images."
_LOCALIZERS = "Two other localizers; the unit was chosen on the same images."
_CONTRAST = "The texforms' contrast is not stated, and r depends on it."
_SHUFFLE = "Two other localizers; p from shuffling units, which overstates significance."
_HELD_OUT = "held-out d′"

MOTIFS = (
    Motif(
        "Animacy zones",
        _HELD_OUT,
        "*/animacy/dprime_heldout",
        _zones,
        _ZONE,
        "large zones",
        _BY_EYE,
    ),
    Motif("Size zones", _HELD_OUT, "*/size/dprime_heldout", _zones, _ZONE, "large zones", _BY_EYE),
    Motif(
        "Face patch", _HELD_OUT, "*/faces/dprime_heldout", _patch, _PATCH, "present", _LOCALIZERS
    ),
    Motif(
        "Scene patch", _HELD_OUT, "*/scenes/dprime_heldout", _patch, _PATCH, "present", _LOCALIZERS
    ),
    Motif(
        "Body patch",
        _HELD_OUT,
        "*/bodies/dprime_heldout",
        _body_patch,
        _PATCH,
        "not localized",
        "Judged by eye, on another localizer.",
    ),
    Motif(
        "Texforms: animacy",
        "map r",
        "texforms/animacy/map_r",
        partial(_texforms, 0.93),
        _TEXFORM,
        "0.93",
        _CONTRAST,
    ),
    Motif(
        "Texforms: size",
        "map r",
        "texforms/size/map_r",
        partial(_texforms, 0.85),
        _TEXFORM,
        "0.85",
        _CONTRAST,
    ),
    Motif(
        "Faces in animate zone",
        "AUC",
        "overlap/faces_in_animate/auc",
        _overlap,
        _OVERLAP,
        "0.88, 0.73",
        _SHUFFLE,
    ),
    Motif(
        "Scenes in inanimate zone",
        "AUC",
        "overlap/scenes_in_inanimate/auc",
        _overlap,
        _OVERLAP,
        "0.75, 0.65",
        _SHUFFLE,
    ),
    Motif(
        "Tripartite organization",
        "index",
        "texforms/tripartite_index",
        _tripartite,
        {"human": "human_tripartite_index"},
        "four-way, not tripartite",
        "Judged by eye; the index is not in the paper.",
        "texforms/human_tripartite_index",
    ),
    Motif(
        "Human geometry",
        "ρ per subject",
        "texforms/brain_rho_subjects",
        _human_geometry,
        {"human": "human_rho_subjects", "ρ with the mean RDM": "brain_rho"},
        "not measured",
        "The paper makes no such comparison.",
        "texforms/human_rho_subjects",
    ),
)


@dataclass(frozen=True)
class Row:
    motif: Motif
    key: str | None
    figure: str
    details: str
    verdict: str


def scorecard(metrics: Metrics) -> list[Row]:
    rows = []
    for motif in MOTIFS:
        key = motif.key_in(metrics)
        folder = (key or "").rpartition("/")[0]
        details = (
            f"{label} {number(metrics[f'{folder}/{name}'], name)}"
            for label, name in motif.details.items()
            if key and f"{folder}/{name}" in metrics
        )
        figure = with_interval(metrics, key) if key else ""
        rows.append(Row(motif, key, figure, ", ".join(details), motif.verdict(metrics, key)))
    return rows


def number(value: float | None, key: str = "") -> str:
    """Two decimals, or what a p-value needs."""
    if value is None:
        return "null"
    if "p" in key.rpartition("/")[2].split("_"):
        return f"{value:.3f}" if value >= 0.0005 else f"{value:.0e}"
    return str(value) if isinstance(value, int) else f"{value:z.2f}"


def with_interval(metrics: Metrics, key: str) -> str:
    low, high = metrics.get(f"{key}_low"), metrics.get(f"{key}_high")
    interval = "" if low is None or high is None else f" [{number(low)}, {number(high)}]"
    return number(metrics.get(key), key) + interval
