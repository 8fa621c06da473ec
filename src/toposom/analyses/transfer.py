"""Does the best unit of one localizer hold on another? Fig. 4D of Doshi & Konkle."""

from collections.abc import Sequence

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, Skipped
from toposom.analyses.selectivity import NO_DPRIME
from toposom.arrays import as_array
from toposom.metrics.inference import bootstrap_counts, percentile_interval
from toposom.metrics.moments import Discriminability
from toposom.metrics.selectivity import permutation_test
from toposom.schema import Text


@needs("sheet")
def transfer(evidence: Evidence, localizers: Sequence[Text]) -> Findings:
    """Units are chosen on the first of `localizers` that the run has, and tested on the others."""
    sets = evidence.present(localizers)
    if len(sets) < 2:
        raise Skipped(f"it needs two of the stimulus sets {', '.join(localizers)}")
    source, findings = sets[0], Findings()
    for target in sets[1:]:
        for category in (name for name in source.categories if name in target.categories):
            key = f"transfer/{source.name}_to_{target.name}/{category}"
            about = findings.about(
                key, "transfer", set=target.name, contrast=category, source=source.name
            )
            chosen_by = evidence.dprime(source.name, category)
            if np.isnan(chosen_by).all():
                about.add("dprime", np.nan, NO_DPRIME)
                continue
            unit, random = int(np.nanargmax(chosen_by)), evidence.random(key)
            responses = evidence.responses(target.name)[:, [unit]]
            first, second = target.contrast(category).pair
            drawn = (bootstrap_counts(mask, evidence.bootstrap, random) for mask in (first, second))
            resampled = Discriminability(responses).dprimes(*drawn)[:, 0]
            found = evidence.dprime(target.name, category)[unit]
            test = permutation_test(responses, first, second, evidence.permutations, random)
            about.add("dprime", percentile_interval(found, resampled), NO_DPRIME)
            about.add("p", test.p_first, NO_DPRIME)
            about.keep(responses=as_array(responses)[:, 0])
    return findings
