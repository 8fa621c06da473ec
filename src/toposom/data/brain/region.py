"""One brain region's RDMs, joined to an image set."""

import hashlib
from dataclasses import dataclass, replace

from toposom.arrays import Array


@dataclass(frozen=True, eq=False)
class Region:
    values: Array
    """(subjects, rows, rows), one RDM a person. Rows follow the set's files."""
    joined: str = ""
    """How rows were joined to images, to follow "rows are"."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.values.tobytes()).hexdigest()

    def of_images(self, kept: Array) -> "Region":
        """For the set without the images that the mask `kept` leaves out."""
        return replace(self, values=self.values[:, kept][:, :, kept])
