"""The published sets that toposom can download, each from a fixed commit of its repository."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedSet:
    """Where a set comes from, and which files it must hold.

    Attributes:
        registry: The name of its pooch registry in conf/registries. Each line there has a file's
            path in the set, its SHA-256, and its own address if it does not lie under `url`.
        megabytes: The size of the set.
        url: The address of the folder that holds the files, or of an archive of the repository.
        folder_in_archive: Where the files are in the repository, if `url` is an archive.
    """

    registry: str
    megabytes: int
    url: str
    folder_in_archive: str | None = None


_FILES = "https://raw.githubusercontent.com/{}/{}/{}/".format
_ARCHIVE = "https://codeload.github.com/{}/tar.gz/{}".format

_ACUITY = "VeriSilicon/acuity-dataset", "aded2e9f22cd8fe0745aa57356c68cb95457aad9"
_CURVATURE = "avokloti/normalized_contour_curvature", "8a18d16ce09e83b978fce32a510a3342d8cd471a"
_CNN_FEATURES = "brialorelle/cnn-features", "6699ee15b689798cda5ba66b90cea819226f7245"
_FLOC = "VPNL/fLoc", "de6a26cc269a2c7075461a4c839bfd628f225c95"
_NET2BRAIN = "cvai-roig-lab/Net2Brain", "897563d2a3a09396777a347e64798be342de2281"
_DEEP_NSD = "ColinConwell/DeepNSD", "fc461d021785c341fa1b0ce9a3dd794d5df02d12"

CATALOG = {
    "photos": PublishedSet("photos.txt", 37, _ARCHIVE(*_ACUITY), "ILSVRC2012_VAL_SET/data"),
    "photo_labels": PublishedSet("photo_labels.txt", 1, _FILES(*_ACUITY, "ILSVRC2012_VAL_SET")),
    "animacy_size": PublishedSet(
        "animacy_size.txt", 28, _FILES(*_CURVATURE, "stimuli/AnimacySize")
    ),
    "texforms": PublishedSet("texforms.txt", 8, _FILES(*_CNN_FEATURES, "Stimuli")),
    "floc": PublishedSet("floc.txt", 41, _FILES(*_FLOC, "stimuli")),
    "floc_full": PublishedSet("floc_full.txt", 195, _ARCHIVE(*_FLOC), "stimuli"),
    "objects92": PublishedSet(
        "objects92.txt", 2, _FILES(*_NET2BRAIN, "input_data/brain_data/92images")
    ),
    "twins78": PublishedSet(
        "twins78.txt", 4, _FILES(*_NET2BRAIN, "input_data/brain_data/78images")
    ),
    "cortex": PublishedSet("cortex.txt", 4, _FILES(*_DEEP_NSD, "publication/source_data")),
}
