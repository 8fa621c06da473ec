"""Where in the image does a layer resemble a brain region? Figs. 3 and 4 of Mohsenzadeh et al."""

from collections.abc import Mapping

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, TopicFindings
from toposom.analyses.regions import NO_TEST, RegionGroup, add_rho_map, region_groups
from toposom.arrays import Array
from toposom.data.brain.subjects import paired_subjects
from toposom.data.catalog import CATALOG
from toposom.errors import InputError, require_choice
from toposom.features.cache import CachedArray
from toposom.features.sets import SetFeatures
from toposom.metrics import rsa
from toposom.metrics.geometry import correlation_rdm
from toposom.metrics.inference import sign_flip_test, t_interval
from toposom.progress import progress
from toposom.schema import Text

RECIPE_VERSION = 1
"""Raise it when a change to the method changes ρ."""
NO_REGION = "the center or the periphery has no defined location"


@needs("locations")
def spatial_rsa(
    evidence: Evidence, pairs: Mapping[Text, tuple[Text, Text] | None] | None = None
) -> Findings:
    """`pairs` names, by set, two ROIs whose center biases are contrasted subject by subject."""
    findings, pairs = Findings(), pairs or {}
    for name in pairs:
        require_choice("set in analyses.spatial_rsa.pairs:", name, [*evidence.stimuli, *CATALOG])
    for name, shown in evidence.stimuli.items():
        for roi, region in shown.images.brain.items():
            about = findings.about(f"spatial_rsa/{name}/{roi}", "noise_ceiling", set=name, roi=roi)
            lower, upper = rsa.noise_ceiling(region.values)
            about.add("noise_ceiling_lower", lower, "there is one subject")
            about.add("noise_ceiling_upper", upper, "there is one subject")
            about.keep(rdm=region.values.mean(0).astype(np.float32))
            if region.conditions is not None:
                about.keep(conditions=np.array(list(region.conditions)))
        for layer in progress(shown.grids, "Spatial RSA", "layer"):
            for group in region_groups(shown.images):
                for roi, rho in group.by_roi(_correlations(evidence, shown, group, layer)).items():
                    key = f"spatial_rsa/{name}/{roi}/{layer}"
                    about = findings.about(key, "spatial_rsa", set=name, roi=roi, layer=layer)
                    _measure(about, evidence, rho, shown.grids[layer].shape[2:])
        if shown.grids and (pair := pairs.get(name)):
            _contrast(findings, evidence, shown, *pair)
    return findings


def _contrast(
    findings: Findings, evidence: Evidence, shown: SetFeatures, first: str, second: str
) -> None:
    name, brain = shown.images.name, shown.images.brain
    where = f"analyses.spatial_rsa.pairs.{name}"
    require_choice(f"ROI in {where}:", first, brain)
    require_choice(f"second ROI in {where}:", second, [roi for roi in brain if roi != first])
    try:
        places = paired_subjects(brain[first].subjects, brain[second].subjects)
    except InputError as error:
        raise InputError(f"{where} pairs {first} with {second}, but {error}") from None
    for layer in shown.grids:
        a, b = (
            findings.arrays[f"spatial_rsa/{name}/{roi}/{layer}/center_bias"]
            for roi in (first, second)
        )
        roi = f"{first}_minus_{second}"
        key = f"spatial_rsa/{name}/{roi}/{layer}"
        about = findings.about(key, "roi_contrast", set=name, roi=roi, layer=layer)
        _add_bias(about, evidence, a - b[places])
        about.keep(rois=np.array([first, second]))


def _correlations(evidence: Evidence, shown: SetFeatures, group: RegionGroup, layer: str) -> Array:
    """(subjects, 1 + locations): ρ for the whole layer, then for each location.

    They do not depend on the map, so the jobs of a sweep share them through the cache.
    """
    rdms, grid = group.rdms, shown.grids[layer]

    def compute() -> Array:
        patterns = group.patterns(grid)
        whole = rsa.rdm_correlation(correlation_rdm(patterns, evidence.device), rdms)
        local = rsa.spatial_rsa(patterns, rdms, evidence.device)
        return np.column_stack([whole, local.reshape(len(rdms), -1)])

    if layer not in shown.grid_keys:
        return compute()
    brain = [region.digest for region in group.regions.values()]
    recipe = {"spatial_rsa": RECIPE_VERSION, "grid": shown.grid_keys[layer], "brain": brain}
    title = f"{shown.images.name}: spatial RSA of {layer}"
    cached = CachedArray.of(recipe, (len(rdms), 1 + grid[0, 0].size), title)
    return cached.filled_by(compute).astype(float)


def _measure(about: TopicFindings, evidence: Evidence, rho: Array, shape: tuple[int, ...]) -> None:
    def shaped(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], *shape)

    whole, maps = rho[:, 0], shaped(rho[:, 1:])
    add_rho_map(about, evidence, rho[:, 1:], shaped)
    center, periphery = rsa.center_and_periphery(maps)
    about.add("rho_center", center.mean(), NO_REGION)
    about.add("rho_periphery", periphery.mean(), NO_REGION)
    _add_bias(about, evidence, center - periphery)
    about.add("rho_layer", t_interval(whole), "an image's pattern is constant")
    about.keep(rho_layer=whole, rho_by_eccentricity=np.vstack(rsa.by_eccentricity(maps)))


def _add_bias(about: TopicFindings, evidence: Evidence, bias: Array) -> None:
    """From each subject's center bias."""
    # The larger of the bias and its negative makes the test two-sided.
    random = evidence.random(about.topic.key("center_bias"))
    p = sign_flip_test(np.stack([bias, -bias], 1), evidence.permutations, random)
    about.add("center_bias", t_interval(bias), NO_REGION)
    about.add("center_bias_p", np.fmin.reduce(p), NO_TEST)
    about.keep(center_bias=bias)
