"""The results of run folders of earlier formats. Format 1 kept numbers only under their keys."""

import re
from collections.abc import Mapping
from dataclasses import replace

from toposom.results import IMAGES, IMAGES_AND_SUBJECTS, SUBJECTS, Result, Topic
from toposom.runs.record import RunRecord

_SET, _CONTRAST, _ROI = "(?P<set>[^/]+)", "(?P<contrast>.+)", "(?P<roi>[^/]+)"
_CATEGORY = "(?P<contrast>faces|scenes)_in_(?:in)?animate"
# The analysis, the pattern of a key's prefix and that of its measure. The first that fits counts.
_KEYS = (
    ("training", "som", ".+_error"),
    ("synthesis", "synthesis", ".+"),
    ("geometry", f"geometry/{_SET}", "map_backbone_rho"),
    ("topography", f"topography/{_SET}", "neighbor_r"),
    ("overlap", f"overlap/(?:{_SET}/)?{_CATEGORY}", "auc|p|p_unit_shuffle"),
    ("transfer", f"transfer/(?P<source>[^/]+?)_to_{_SET}/{_CONTRAST}", "dprime|p"),
    ("noise_ceiling", f"spatial_rsa/{_SET}/{_ROI}", "noise_ceiling_.+"),
    ("spatial_rsa", f"spatial_rsa/{_SET}/{_ROI}/(?P<layer>[^/]+)", "[^/]+"),
    ("searchlight", f"searchlight/{_SET}/{_ROI}", "[^/]+"),
    ("tripartite", _SET, "(?:human_)?tripartite_index|brain_rho|(?:brain|human)_rho_subjects"),
    ("texforms", f"{_SET}/{_CONTRAST}", "map_[rp]|effect_(?:originals|texforms)"),
    ("preference", f"{_SET}/{_CONTRAST}", "fraction(?:_.+)?"),
    (
        "selectivity",
        f"{_SET}/{_CONTRAST}",
        "dprime_.+|p|p_reverse|significant_fraction|si_max|nonuniformity(?:_kl)?",
    ),
    (
        "topography",
        f"{_SET}/{_CONTRAST}",
        "morans_i|smoothness|patches|largest_patch_fraction|wasserstein_to_.+",
    ),
)

_INTERVALS_OVER = {
    "tripartite": {"tripartite_index": IMAGES, "": SUBJECTS},
    "cortex": dict.fromkeys(("layout_error", "layout_r"), IMAGES_AND_SUBJECTS)
    | dict.fromkeys(("face_body_overlap", "face_scene_overlap"), IMAGES)
    | {"": SUBJECTS},
    **{name: {"": SUBJECTS} for name in ("spatial_rsa", "roi_contrast", "searchlight")},
    **{
        name: {"": IMAGES}
        for name in ("selectivity", "properties", "transfer", "overlap", "texforms", "finetune")
    },
}
"""What the intervals of formats 1 and 2 were over, by analysis and measure. "" is any other."""


def with_interval_label(row: Result) -> Result:
    """A row of format 1 or 2, which did not say what its interval was over."""
    labels = _INTERVALS_OVER.get(row.topic.analysis, {"": ""})
    return replace(row, interval_over=labels.get(row.measure, labels[""])) if row.interval else row


def rows_of_format_1(metrics: Mapping[str, float | None], record: RunRecord) -> list[Result]:
    """A row for every number of metrics.json."""
    bounded = {key for key in metrics if f"{key}_low" in metrics and f"{key}_high" in metrics}
    bounds = {f"{key}_{end}" for key in bounded for end in ("low", "high")}
    rows = []
    for key in (key for key in metrics if key not in bounds):
        interval = (metrics[f"{key}_low"], metrics[f"{key}_high"]) if key in bounded else None
        reason = record.undefined.get(key) or record.undefined.get(f"{key}_low", "")
        rows.append(Result(*_topic_and_measure(key, record), metrics[key], interval, reason))
    return [with_interval_label(row) for row in rows]


def _topic_and_measure(key: str, record: RunRecord) -> tuple[Topic, str]:
    for analysis, prefix, measure in _KEYS:
        if match := re.fullmatch(f"(?P<prefix>{prefix})/(?P<measure>{measure})", key):
            about = {name: text for name, text in match.groupdict().items() if text}
            if analysis == "overlap":
                settings = record.config["analyses"].get("overlap", {})
                present = (
                    s for s in settings.get("localizers", []) if s in record.config["stimuli"]
                )
                about = {"set": next(present, ""), "source": settings.get("zones", "")} | about
            return Topic(
                analysis=analysis, **{k: v for k, v in about.items() if k != "measure"}
            ), about["measure"]
    return Topic("", "own"), key
