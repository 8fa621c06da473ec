"""RDMs and their embeddings."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from toposom.arrays import Array
from toposom.metrics.geometry import classical_mds
from toposom.plots.canvas import color_bar, colors_of, panels, set_title, show


def rdms_and_embeddings(rdms: Mapping[str, Array], groups: Array, label: str) -> Figure:
    """Each RDM, sorted by its rows' `groups` ('' for none), above its embedding in a plane."""
    names = list(dict.fromkeys(groups.tolist()))
    number = np.array([names.index(group) for group in groups])
    order = np.argsort(number, kind="stable")
    sizes = np.bincount(number)
    ends = np.cumsum(sizes) - 0.5
    colors = colors_of([name or "not labelled" for name in names])
    above = np.concatenate([rdm[np.triu_indices(len(rdm), 1)] for rdm in rdms.values()])
    low, high = np.quantile(above, [0.01, 0.99])
    figure, axes = panels(2 * len(rdms), len(rdms), (2.2, 2.2), left=0.25, right=1.25)
    for place, (title, rdm) in enumerate(rdms.items()):
        matrix, scatter = axes[place], axes[len(rdms) + place]
        image = show(matrix, rdm[order][:, order], title, cmap="viridis", vmin=low, vmax=high)
        matrix.autoscale(False)
        matrix.hlines(ends[:-1], -0.5, ends[-1], color="white", linewidth=0.6)
        matrix.vlines(ends[:-1], -0.5, ends[-1], color="white", linewidth=0.6)
        side = np.full(len(names), -0.5 - 0.025 * len(rdm))
        matrix.vlines(side, ends - sizes, ends, colors=colors, linewidth=4, clip_on=False)
        points = classical_mds(rdm)
        for name, color in zip(names, colors, strict=True):
            scatter.plot(*points[groups == name].T, "o", color=color, ms=2.8, label=name)
        scatter.set(xticks=[], yticks=[])
        scatter.set_aspect("equal", adjustable="datalim")
        set_title(scatter, f"MDS of {title}")
    color_bar(axes[0], image, label)
    if any(names) and len(names) <= 14:
        axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.1)
    return figure
