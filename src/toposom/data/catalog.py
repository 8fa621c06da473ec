"""The published sets, each pinned to a commit and to a digest of its files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from toposom.data.catalog_names import ANIMACY_SIZE, TEXFORMS


@dataclass(frozen=True)
class Archive:
    """A whole repository, where that holds little but the set."""

    url: str
    pattern: str
    """Of the wanted paths in the repository. Its group is the path in the set."""


@dataclass(frozen=True)
class Source:
    """Where a set comes from, and what it must hold."""

    files: Mapping[str, str] | Archive
    """The address of each path in the set, or an archive of them all."""
    megabytes: int
    digest: str
    """Of the set's folder, since GitHub may compress the same commit to other bytes."""


_ACUITY = "VeriSilicon/acuity-dataset", "aded2e9f22cd8fe0745aa57356c68cb95457aad9"
_CURVATURE = "avokloti/normalized_contour_curvature", "8a18d16ce09e83b978fce32a510a3342d8cd471a"
_CNN_FEATURES = "brialorelle/cnn-features", "6699ee15b689798cda5ba66b90cea819226f7245"
_FLOC = "VPNL/fLoc", "de6a26cc269a2c7075461a4c839bfd628f225c95"
_NET2BRAIN = "cvai-roig-lab/Net2Brain", "897563d2a3a09396777a347e64798be342de2281"
_DEEP_NSD = "ColinConwell/DeepNSD", "fc461d021785c341fa1b0ce9a3dd794d5df02d12"
_SUBMILLIMETER = "VPNL/submillimeter_representations", "ab7be83be4a26446adc9f91080b3018412e2e3ed"
_FLOC_KINDS = "adult body car child corridor house instrument limb number scrambled word"


def _github(
    repository: tuple[str, str], folder: str, names: Iterable[str], into: str = ""
) -> dict[str, str]:
    """The addresses of `names` in `folder`, by their paths in the set, which start with `into`."""
    base = f"https://raw.githubusercontent.com/{'/'.join(repository)}/{folder}"
    return {into + name: f"{base}/{quote(name)}" for name in names}


def _animacy_size() -> Iterator[str]:
    for folder, stems in ANIMACY_SIZE.items():
        yield from (f"{folder}/{stem}.jpg" for stem in stems.split(", "))


def _texforms() -> Iterator[str]:
    for folder, entries in TEXFORMS.items():
        for stem, position in (entry.split(":") for entry in entries.split(", ")):
            yield f"Originals/{folder}/{stem}.jpg.png-gaussian.png"
            yield (
                f"Texforms/{folder}/{folder.split('/')[0]}_{stem}.jpg_LCMatched.png"
                f"_InputImage.pngPos{position}.png-gaussian.png"
            )


def _floc() -> Iterator[str]:
    """Images 1 to 30 of each category's 144."""
    return (f"{kind}/{kind}-{n}.jpg" for kind in _FLOC_KINDS.split() for n in range(1, 31))


def _net2brain(count: int) -> dict[str, str]:
    images = (f"image_{number:02}.jpg" for number in range(1, count + 1))
    rdms = ("fmri_EVC_RDMs.npz", "fmri_IT_RDMs.npz")
    return {
        **_github(_NET2BRAIN, f"input_data/stimuli_data/{count}images", images, "images/"),
        **_github(_NET2BRAIN, f"input_data/brain_data/{count}images", rdms),
    }


CATALOG = {
    "photos": Source(
        Archive(
            "https://codeload.github.com/{}/tar.gz/{}".format(*_ACUITY),
            r"ILSVRC2012_VAL_SET/data/([^/.]+\.JPEG)",
        ),
        37,
        "dd5081bd6c9bd99f9d2bbe9e24573582b69b97297e986573480f305d93110be8",
    ),
    "photo_labels": Source(
        _github(_ACUITY, "ILSVRC2012_VAL_SET", ["dataset.txt"]),
        1,
        "f45fbcf5cb6a62a064efa0edd7fd30d39fdc1954699e48b27cee28fa2fe9b672",
    ),
    "animacy_size": Source(
        _github(_CURVATURE, "stimuli/AnimacySize", _animacy_size()),
        28,
        "2048db86ea478734d7f5c8ba88528b2a2379ba050428ddff3f8e7e65182095e9",
    ),
    "texforms": Source(
        _github(_CNN_FEATURES, "Stimuli", _texforms())
        | _github(
            _CNN_FEATURES, "Analyses/Data-BrainData", ["occipitoTemp_Multivariate11-Apr-2018.mat"]
        ),
        8,
        "ed5f5ee140b35fba822d8ddca5b69ef08efebf7f4fecaef39aefdac313c45e8b",
    ),
    "floc": Source(
        _github(_FLOC, "stimuli", _floc()),
        41,
        "81b22a2f19a3bca8fd3c41dc54a36ca6277d6ec59068fc0a27b56f49aa8ca95f",
    ),
    "floc_full": Source(
        Archive(
            "https://codeload.github.com/{}/tar.gz/{}".format(*_FLOC), r"stimuli/(\w+/[\w-]+\.jpg)"
        ),
        195,
        "0eb5254ab1dddfa345d83aee739cdf5cb8c4d486c9347510f598272371333171",
    ),
    "objects92": Source(
        _net2brain(92), 2, "cb591df4ca6dfa2c94580e1b2da8a149aca70082a0d92b5e38c6c82f981e198c"
    ),
    "twins78": Source(
        _net2brain(78), 4, "732ca2e318d2c674ee03d982cc5ae4e3dae8d363624f62efd2675dfef55e17cb"
    ),
    "cortex": Source(
        _github(_DEEP_NSD, "publication/source_data", ["voxel_metadata_OTC.csv"])
        | _github(_SUBMILLIMETER, "analyses/analysis_outputs", ["corrmats_r2_control.mat"]),
        4,
        "f2be72c227b6a9fda5d76d285da96e47fa2c05f542c9a90088d16fbf7fcdb3d5",
    ),
}
