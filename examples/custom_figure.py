"""From a finished run to a figure of your own: a contrast's map, and its best unit.

python examples/custom_figure.py RUN_FOLDER figure.pdf
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import toposom

run = toposom.open_run(sys.argv[1])

# The contrast with the highest held-out d′, and its most selective unit.
best = run.results.query("measure == 'dprime_heldout'").nlargest(1, "value").iloc[0]
key = f"{best['set']}/{best['contrast']}/dprime"
unit = int(np.nanargmax(run.found.arrays[key]))

figure, axes = plt.subplot_mosaic(
    [["map", "means", "means", "means", "means"], ["map", "0", "1", "2", "3"]],
    figsize=(9, 4),
    width_ratios=[4, 1, 1, 1, 1],
    layout="constrained",
)
run.plot(key, ax=axes["map"])

labels = run.labels(best["set"]).assign(response=run.responses(best["set"])[:, unit])
column = best["contrast"] if best["contrast"] in labels else "category"
labels[labels[column] != ""].groupby(column)["response"].mean().plot.barh(ax=axes["means"])
axes["means"].set(title=f"Unit {unit}", xlabel="mean response", ylabel="")

for rank, top in run.top_images(unit, 4).iterrows():
    axes[str(rank)].set(title=top["label"])
    axes[str(rank)].set_axis_off()
    if top["image"]:
        axes[str(rank)].imshow(top["image"])

figure.savefig(sys.argv[2], dpi=300)
