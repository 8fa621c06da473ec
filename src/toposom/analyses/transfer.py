"""Does the best unit of one localizer hold on another? Fig. 4D of Doshi & Konkle."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings, Skipped
from toposom.analyses.selectivity import NO_DPRIME
from toposom.arrays import as_array
from toposom.metrics.inference import bootstrap_counts, percentile_interval
from toposom.metrics.selectivity import Responses, dprime, permutation_test
from toposom.plots.canvas import Plot
from toposom.plots.charts import mean_bars


def transfer(evidence: Evidence, localizers: Sequence[str]) -> Findings:
    """Units are chosen on the first of `localizers` that the run has, and tested on the others."""
    sets = evidence.present(localizers)
    if len(sets) < 2:
        raise Skipped(f"it needs two of the stimulus sets {', '.join(localizers)}")
    source, findings, bars = sets[0], Findings(), {}
    for target in sets[1:]:
        for category in (name for name in source.categories if name in target.categories):
            key = f"transfer/{source.name}_to_{target.name}/{category}"
            chosen_by = dprime(evidence.responses(source.name), *source.contrasts[category].masks)
            if np.isnan(chosen_by).all():
                findings.add(f"{key}/dprime", np.nan, NO_DPRIME)
                continue
            unit, random = int(np.nanargmax(chosen_by)), evidence.random(key)
            responses = evidence.responses(target.name)[:, [unit]]
            first, second = target.contrasts[category].masks
            drawn = (bootstrap_counts(mask, evidence.bootstrap, random) for mask in (first, second))
            resampled = Responses(responses).dprimes(*drawn)[:, 0]
            estimate = percentile_interval(dprime(responses, first, second)[0], resampled)
            test = permutation_test(responses, first, second, evidence.permutations, random)
            findings.add(f"{key}/dprime", estimate, NO_DPRIME)
            findings.add(f"{key}/p", test.p_first, NO_DPRIME)
            title = f"{source.name}'s best unit for {category}\n"
            title += f"on {target.name}: d′ {estimate.value:.2f}"
            bars[title] = {c: as_array(responses)[m, 0] for c, m in target.categories.items()}
    if bars:
        findings.plots.append(
            Plot(
                "transfer",
                "The best units on an independent localizer",
                "Mean responses (± standard error) of each category's most selective unit to "
                "images that played no part in choosing it. Its own category should be highest.",
                partial(mean_bars, bars),
            )
        )
    return findings
