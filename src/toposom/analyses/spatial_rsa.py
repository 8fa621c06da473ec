"""Where in the image does a layer resemble a brain region? Figs. 3 and 4 of Mohsenzadeh et al."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence, Shown, groups_of
from toposom.analyses.findings import Findings, Skipped
from toposom.arrays import Array
from toposom.features.cache import Entry
from toposom.metrics import rsa
from toposom.metrics.geometry import classical_mds, correlation_rdm
from toposom.metrics.inference import ALPHA, sign_flip_test, t_interval
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts
from toposom.plots.geometry import rdms_and_embeddings
from toposom.plots.maps import map_table
from toposom.progress import progress

RECIPE_VERSION = 1
"""Raise it when a change to the method changes ρ."""
NO_RHO = "every location has an image with a constant pattern"
NO_TEST = "it needs two subjects, and defined locations"


def spatial_rsa(evidence: Evidence) -> Findings:
    findings = Findings()
    for shown in sets_with_brain_data(evidence):
        if not shown.grids:
            raise Skipped("the backbone has no layer with locations")
        key = f"spatial_rsa/{shown.images.name}"
        for roi, rdms in shown.images.brain.items():
            for bound, value in zip(
                ("lower", "upper"), rsa.noise_ceiling(rdms.values), strict=True
            ):
                findings.add(f"{key}/{roi}/noise_ceiling_{bound}", value, "there is one subject")
        for layer in progress(shown.grids, "Spatial RSA", "layer"):
            _measure_layer(findings, evidence, shown, layer)
        findings.plots += [
            _brain_plot(shown),
            _map_plot(findings, shown),
            _chart_plot(findings, shown),
        ]
    return findings


def sets_with_brain_data(evidence: Evidence) -> list[Shown]:
    sets = [shown for shown in evidence.stimuli.values() if shown.images.brain]
    if not sets:
        raise Skipped("it needs a stimulus set with brain data, such as objects92")
    return sets


def by_roi(shown: Shown, values: Array) -> dict[str, Array]:
    """Undo `all_subjects` along the first axis."""
    ends = np.cumsum([len(rdms) for rdms in shown.images.brain.values()])
    return dict(zip(shown.images.brain, np.split(values, ends[:-1]), strict=True))


def all_subjects(shown: Shown) -> Array:
    """All ROIs' RDMs in one stack, so that the model's RDMs are ranked once."""
    return np.concatenate([rdms.values for rdms in shown.images.brain.values()])


def add_rho_map(findings: Findings, evidence: Evidence, key: str, maps: Array) -> None:
    """The numbers that any (subjects, height, width) map of ρ has."""
    mean = maps.mean(0)
    flat = maps.reshape(len(maps), -1)
    p = sign_flip_test(flat, evidence.permutations, evidence.random(key)).reshape(mean.shape)
    significant = np.sum(p <= ALPHA) / (np.isfinite(p).sum() or np.nan)
    findings.arrays |= {f"{key}/rho": maps.astype(np.float32), f"{key}/location_p": p}
    findings.add(f"{key}/rho_max", np.fmax.reduce(mean, axis=None), NO_RHO)
    findings.add(f"{key}/p", np.fmin.reduce(p, axis=None), NO_TEST)
    findings.add(f"{key}/significant_fraction", significant, NO_TEST)
    findings.add(f"{key}/undefined_locations", int(np.isnan(mean).sum()))


def _correlations(evidence: Evidence, shown: Shown, layer: str) -> Array:
    """(subjects, 1 + locations): ρ for the whole layer, then for each location.

    They do not depend on the map, so the jobs of a sweep share them through the cache.
    """
    rdms, grid = all_subjects(shown), shown.grids[layer]

    def compute() -> Array:
        whole = rsa.rdm_correlation(correlation_rdm(grid, evidence.device), rdms)
        local = rsa.spatial_rsa(grid, rdms, evidence.device)
        return np.column_stack([whole, local.reshape(len(rdms), -1)])

    if layer not in shown.grid_keys:
        return compute()
    brain = [each.digest for each in shown.images.brain.values()]
    recipe = {"spatial_rsa": RECIPE_VERSION, "grid": shown.grid_keys[layer], "brain": brain}
    title = f"{shown.images.name}: spatial RSA of {layer}"
    return (
        Entry.of(recipe, (len(rdms), 1 + grid[0, 0].size), title).filled_by(compute).astype(float)
    )


def _measure_layer(findings: Findings, evidence: Evidence, shown: Shown, layer: str) -> None:
    for roi, rho in by_roi(shown, _correlations(evidence, shown, layer)).items():
        whole, maps = rho[:, 0], rho[:, 1:].reshape(-1, *shown.grids[layer].shape[2:])
        key = f"spatial_rsa/{shown.images.name}/{roi}/{layer}"
        add_rho_map(findings, evidence, key, maps)
        center, periphery = rsa.center_and_periphery(maps)
        bias = center - periphery
        # The larger of the bias and its negative makes the test two-sided.
        sides = np.stack([bias, -bias], 1)
        p = sign_flip_test(sides, evidence.permutations, evidence.random(f"{key}/center_bias"))
        no_region = "the center or the periphery has no defined location"
        findings.add(f"{key}/rho_center", center.mean(), no_region)
        findings.add(f"{key}/rho_periphery", periphery.mean(), no_region)
        findings.add(f"{key}/center_bias", t_interval(bias), no_region)
        findings.add(f"{key}/center_bias_p", np.fmin.reduce(p), NO_TEST)
        findings.add(f"{key}/rho_layer", t_interval(whole), "an image's pattern is constant")
        findings.arrays[f"{key}/rho_layer"] = whole
        findings.arrays[f"{key}/rho_by_eccentricity"] = np.vstack(rsa.by_eccentricity(maps))


def _brain_plot(shown: Shown) -> Plot:
    images = shown.images
    rdms = {roi: each.values.mean(0) for roi, each in images.brain.items()}
    points = {roi: classical_mds(rdm) for roi, rdm in rdms.items()}
    return Plot(
        f"{images.name}/brain_rdms",
        f"The brain regions' geometry: {images.name}",
        "Above: each region's RDM, averaged over subjects, with lines between categories. "
        "Below: the same distances in two dimensions, by classical scaling.",
        partial(rdms_and_embeddings, rdms, points, groups_of(images), "dissimilarity"),
    )


def _map_plot(findings: Findings, shown: Shown) -> Plot:
    name = shown.images.name

    def table(array: str) -> dict[str, dict[str, Array]]:
        return {
            roi: {n: findings.arrays[f"spatial_rsa/{name}/{roi}/{n}/{array}"] for n in shown.grids}
            for roi in shown.images.brain
        }

    means = {roi: {n: m.mean(0) for n, m in row.items()} for roi, row in table("rho").items()}
    outlines = {
        r: {n: p <= ALPHA for n, p in row.items()} for r, row in table("location_p").items()
    }
    return Plot(
        f"{name}/spatial_rsa",
        f"Spatial RSA: {name}",
        "Each panel spans the image. Color is the mean ρ between a region's RDMs and the RDM at "
        "that location of the layer, upsampled for display. Outlined locations are above zero at "
        f"p ≤ 0.05, corrected within the panel; dark gray is undefined. {shown.images.caveat}",
        partial(map_table, means, "Spearman ρ", outlines, "bilinear"),
    )


def subject_curve(name: str, x: Array, values: Array) -> Curve:
    """The mean of (subjects, points), with its interval."""
    estimates = [t_interval(column) for column in values.T]
    mean, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
    return Curve(name, x, mean, (low, high))


def _chart_plot(findings: Findings, shown: Shown) -> Plot:
    name, layers = shown.images.name, list(shown.grids)
    rings, depths = [], []
    for roi, rdms in shown.images.brain.items():
        key = f"spatial_rsa/{name}/{roi}"
        profiles = {n: findings.arrays[f"{key}/{n}/rho_by_eccentricity"] for n in layers}
        curves = [subject_curve(n, each[0], each[1:]) for n, each in profiles.items()]
        rings.append(Chart(roi, "eccentricity (half-widths)", "Spearman ρ", curves))
        whole = np.stack([findings.arrays[f"{key}/{n}/rho_layer"] for n in layers], 1)
        curve = subject_curve("whole layer", np.arange(len(layers)), whole)
        depths.append(Chart(roi, "", "Spearman ρ", [curve], layers, rsa.noise_ceiling(rdms.values)))
    return Plot(
        f"{name}/eccentricity_and_depth",
        f"Eccentricity and depth: {name}",
        "Above: ρ against distance from the image's center; a falling line is a central bias. "
        "Below: each whole layer against the region. Bands are 95% intervals over subjects. The "
        "noise ceiling is what a perfect model could reach: where its lower edge is near zero, "
        "subjects hardly agree and the data say little.",
        partial(line_charts, rings + depths, len(rings)),
    )
