"""Are a sheet's category regions laid out, and its categories related, as in human cortex?"""

from functools import lru_cache
from itertools import combinations

import numpy as np
import torch

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, Skipped, TopicFindings
from toposom.analyses.selectivity import TOO_FEW
from toposom.data.brain.cortex import (
    CATEGORIES,
    DOMAINS,
    Hemisphere,
    category_masks,
    read_category_rdms,
    read_hemispheres,
)
from toposom.errors import InputError
from toposom.metrics import layout
from toposom.metrics.categories import ceiling_rhos, resampled_category_rdms, subject_rhos
from toposom.metrics.inference import bootstrap_counts, p_value, percentile_interval
from toposom.metrics.sampling_error import (
    effects_of_resamples,
    mean_over_subjects,
    score_against_group,
)
from toposom.metrics.selectivity import heldout_dprime
from toposom.results import IMAGES, IMAGES_AND_SUBJECTS
from toposom.utils.arrays import Array
from toposom.utils.schema import Text

PAIRS = list(combinations(DOMAINS, 2))
OVERLAPS = {"face_body_overlap": ("faces", "bodies"), "face_scene_overlap": ("faces", "scenes")}
LAYOUT_SCORES = {
    "layout_error": (layout.layout_error, (0, np.inf)),
    "layout_r": (layout.layout_r, (-1, 1)),
}
"""Each one's function, and the range of its values."""
NO_LAYOUT = "no unit has a d′, or all regions lie equally far apart"
NO_RDM = "too few units tell the categories apart"


@needs("sheet")
def cortex(evidence: Evidence, stimuli: Text | list[Text]) -> Findings:
    """Scores the sheet's layout and geometry. docs/cortex.md lists the numbers and arrays.

    Args:
        evidence: The run's responses.
        stimuli: The fLoc set, or several of which the first that the run has is used.
    """
    names = [stimuli] if isinstance(stimuli, str) else stimuli
    if not (sets := evidence.present(names)):
        raise Skipped(f"it needs the stimulus set {' or '.join(names)}")
    images = sets[0]
    try:
        categories = np.array(list(category_masks(images.labels).values()))
        contrasts = [images.contrast(domain).pair for domain in DOMAINS]
    except InputError as error:
        raise Skipped(f"it needs all of fLoc's categories in {images.name}. {error}") from None
    findings = Findings()
    about = findings.about("cortex", "cortex", set=images.name)
    about.keep(domains=np.array(list(DOMAINS)), categories=np.array(CATEGORIES))
    random = evidence.random("cortex/images")
    drawn = np.sum([bootstrap_counts(mask, evidence.bootstrap, random) for mask in categories], 0)
    # The first row is the images as they are, and the others are resamples.
    weights = np.vstack([np.ones(len(images)), drawn])
    _add_layout(about, evidence, categories, contrasts, weights)
    _add_geometry(about, evidence, categories, weights)
    return findings


def _add_layout(
    about: TopicFindings,
    evidence: Evidence,
    categories: Array,
    contrasts: list[tuple[Array, Array]],
    weights: Array,
) -> None:
    subjects, shares, human = _add_people(about)
    sheet, random = evidence.sheet, evidence.random("cortex/layout")
    without_each = np.array([human[subjects != name].mean(0) for name in np.unique(subjects)])
    responses = evidence.responses(about.topic.set)
    regions = layout.selective_regions(responses, contrasts, shares, weights, sheet)
    found, dice = layout.separations(regions, sheet), layout.overlaps(regions, sheet)
    about.keep(regions=sheet.shaped(regions[0]), separations=found[0], overlaps=dice[0])
    about.keep(separations_interval=np.quantile(found[1:], [0.025, 0.975], axis=0))

    # Units trade places with all their tuning, so the regions overlap as before.
    orders = (sheet.shuffled_units(random) for _ in range(evidence.permutations))
    shuffled = layout.separations(np.array([regions[0][:, order] for order in orders]), sheet)
    for name, (score, limits) in LAYOUT_SCORES.items():
        values, null = score(found, human.mean(0)), score(shuffled, human.mean(0))
        effects = effects_of_resamples(values[0], values[1:], categories)
        estimate = score_against_group(values[0], score(found[0], without_each), effects)
        about.add(name, estimate.within(*limits), NO_LAYOUT, IMAGES_AND_SUBJECTS)
        about.add(f"{name}_chance", null.mean(), NO_LAYOUT)
        if name == "layout_error":
            about.add(f"{name}_p", p_value(-values[0], -null), NO_LAYOUT)
        about.keep(**{name: score(found[0], human)})
    prepared, splits = evidence.discriminability(about.topic.set), evidence.random("cortex/splits")
    best = [heldout_dprime(prepared, *pair, 1, splits)[0].value for pair in contrasts]
    about.add("weakest_region_dprime", np.min(best), TOO_FEW)
    for name, pair in OVERLAPS.items():
        values = dice[:, PAIRS.index(pair)]
        a, b = (shares[list(DOMAINS).index(domain)] for domain in pair)
        about.add(name, percentile_interval(values[0], values[1:]), NO_LAYOUT, IMAGES)
        about.add(f"{name}_chance", 2 * a * b / (a + b))


def _add_people(about: TopicFindings) -> tuple[Array, Array, Array]:
    """Returns each hemisphere's subject, the mean shares, and each hemisphere's separations."""
    hemispheres = read_hemispheres()
    subjects = np.array([each.subject for each in hemispheres])
    shares = np.array([each.regions.mean(1) for each in hemispheres])
    human = np.array([_separations(each) for each in hemispheres])
    dice = np.array([layout.overlaps(each.regions) for each in hemispheres])
    others = layout.others_means(human, subjects)
    errors, rs = layout.layout_error(human, others), layout.layout_r(human, others)
    about.add("layout_error_ceiling", errors.mean())
    about.add("layout_error_ceiling_worst", errors.max())
    about.add("layout_r_ceiling", rs.mean())
    about.add("layout_r_ceiling_worst", rs.min())
    for name, pair in OVERLAPS.items():
        about.add(f"{name}_ceiling", dice[:, PAIRS.index(pair)].mean())
    about.keep(
        hemisphere_subjects=subjects,
        human_shares=shares,
        human_separations=human,
        human_overlaps=dice,
        human_layout_error=errors,
        human_layout_r=rs,
        voxels=np.vstack([each.voxels for each in hemispheres]).astype(np.int16),
        voxel_subjects=subjects.repeat([len(each.voxels) for each in hemispheres]),
        voxel_regions=np.hstack([each.regions for each in hemispheres]),
    )
    return subjects, shares.mean(0), human


@lru_cache(maxsize=16)
def _separations(hemisphere: Hemisphere) -> Array:
    return layout.voxel_separations(hemisphere.regions, hemisphere.voxels)


def _add_geometry(
    about: TopicFindings, evidence: Evidence, categories: Array, weights: Array
) -> None:
    by_subject, name = read_category_rdms("VTC_anat"), about.topic.set
    human = np.array(list(by_subject.values()))

    def add_rho(measure: str, values: torch.Tensor) -> tuple[Array, Array]:
        rdms = resampled_category_rdms(values, categories, weights)
        rho = subject_rhos(rdms, human)
        effects = effects_of_resamples(rho[0], rho[1:], categories)
        estimate = mean_over_subjects(rho[0], effects).within(-1, 1)
        about.add(measure, estimate, NO_RDM, IMAGES_AND_SUBJECTS)
        about.keep(**{measure: rho[0]})
        return rdms[0], rho[0]

    rdm, rho = add_rho("geometry_rho", evidence.responses(name))
    ceiling, random = ceiling_rhos(human), evidence.random("cortex/geometry")
    orders = random.permuted(np.tile(np.arange(len(rdm)), (evidence.permutations, 1)), axis=1)
    null = subject_rhos(rdm[orders[:, :, None], orders[:, None]], human).mean(1)
    about.add("geometry_rho_p", p_value(rho.mean(), null), NO_RDM)
    about.add("geometry_rho_chance", null.mean(), NO_RDM)
    about.add("geometry_rho_ceiling", ceiling.mean())
    about.add("geometry_rho_ceiling_worst", ceiling.min())
    about.keep(human_geometry_rho=ceiling)
    about.keep(rdm=rdm, human_rdms=human, rdm_subjects=np.array([*by_subject]))
    if evidence.has("codebook"):
        add_rho("geometry_rho_backbone", evidence.features(name).flatten(1))
