"""The published image sets, each pinned to a commit and to a digest of its files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    url: str
    files: Mapping[str, str]
    """Patterns of paths in the repository, each with the template of its path in the set."""
    digest: str
    """Of the unpacked set, since GitHub may compress the same commit to other bytes."""

    def destination(self, path: str) -> str | None:
        if any(part.startswith(".") for part in path.split("/")):
            return None
        for pattern, template in self.files.items():
            if match := re.fullmatch(pattern, path):
                return match.expand(template)
        return None


def _github(repository: str, commit: str) -> str:
    return f"https://codeload.github.com/{repository}/tar.gz/{commit}"


def _net2brain(count: int, digest: str) -> Source:
    return Source(
        _github("cvai-roig-lab/Net2Brain", "897563d2a3a09396777a347e64798be342de2281"),
        {
            rf"input_data/stimuli_data/{count}images/([^/]+\.jpg)": r"images/\1",
            rf"input_data/brain_data/{count}images/(fmri_(?:EVC|IT)_RDMs\.npz)": r"\1",
        },
        digest,
    )


CATALOG = {
    "photos": Source(
        _github("VeriSilicon/acuity-dataset", "aded2e9f22cd8fe0745aa57356c68cb95457aad9"),
        {r"ILSVRC2012_VAL_SET/data/([^/]+\.JPEG)": r"\1"},
        "dd5081bd6c9bd99f9d2bbe9e24573582b69b97297e986573480f305d93110be8",
    ),
    "animacy_size": Source(
        _github(
            "avokloti/normalized_contour_curvature", "8a18d16ce09e83b978fce32a510a3342d8cd471a"
        ),
        {r"stimuli/AnimacySize/((?:Big|Small)-(?:Ina|A)nimate/[^/]+\.(?i:jpe?g))": r"\1"},
        "2048db86ea478734d7f5c8ba88528b2a2379ba050428ddff3f8e7e65182095e9",
    ),
    "texforms": Source(
        _github("brialorelle/cnn-features", "6699ee15b689798cda5ba66b90cea819226f7245"),
        {
            r"Stimuli/((?:Originals|Texforms)/[^/]+/[^/]+/[^/]+\.png)": r"\1",
            r"Analyses/Data-BrainData/(occipitoTemp_Multivariate11-Apr-2018\.mat)": r"\1",
        },
        "ed5f5ee140b35fba822d8ddca5b69ef08efebf7f4fecaef39aefdac313c45e8b",
    ),
    "floc": Source(
        _github("VPNL/fLoc", "de6a26cc269a2c7075461a4c839bfd628f225c95"),
        # Images 1 to 30 of each category's 144.
        {r"stimuli/(([a-z]+)/\2-(?:[1-9]|[12][0-9]|30)\.jpg)": r"\1"},
        "81b22a2f19a3bca8fd3c41dc54a36ca6277d6ec59068fc0a27b56f49aa8ca95f",
    ),
    "objects92": _net2brain(92, "cb591df4ca6dfa2c94580e1b2da8a149aca70082a0d92b5e38c6c82f981e198c"),
    "twins78": _net2brain(78, "732ca2e318d2c674ee03d982cc5ae4e3dae8d363624f62efd2675dfef55e17cb"),
}
