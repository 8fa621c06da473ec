"""From a sweep with layer=all to a table: at which depths does each motif replicate?

python examples/motifs_by_depth.py SWEEP_FOLDER

With --shares after the folder, it gives the share of each network's maps that have the motif.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

import pandas as pd

PAPERS_MOTIFS = [
    *("animacy_zones", "size_zones", "face_patch", "scene_patch"),
    *("texforms_animacy", "texforms_size", "faces_in_animate", "scenes_in_inanimate"),
]

records = [json.loads(path.read_bytes()) for path in Path(sys.argv[1]).rglob("run.json")]
verdicts = pd.DataFrame(
    {"network": each["choices"]["backbone"], "depth": each["depth"], **each["verdicts"]}
    for each in records
    if each["verdicts"]  # An unfinished run is no vote against a motif.
).set_index(["network", "depth"])
found = verdicts.isin(["replicates", "present", "tripartite", "at ceiling"])
in_most_seeds = found.groupby(["network", "depth"]).mean() > 0.5
of_the_paper = in_most_seeds.reindex(columns=PAPERS_MOTIFS, fill_value=False)
in_most_seeds["all_eight"] = of_the_paper.all(axis=1)


def spans(motif: pd.Series) -> str:
    """Each stretch of consecutive blocks that have it, from its first depth to its last."""
    stretches = groupby(motif.index.get_level_values("depth"), motif.droplevel("network").get)
    depths = ([f"{depth:.2f}" for depth in group] for has, group in stretches if has)
    return ", ".join("–".join(dict.fromkeys([each[0], each[-1]])) for each in depths)


if "--shares" in sys.argv:
    print(found.groupby("network").mean().round(3).to_csv())
else:
    print(in_most_seeds.groupby("network").agg(spans).to_csv())
