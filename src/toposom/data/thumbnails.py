"""Small copies of images, packed into one JPEG so that a run can be drawn without its sets."""

import io
from collections.abc import Sequence
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from toposom.arrays import Array
from toposom.data.decoding import Color, read_image


def thumbnails(paths: Sequence[Path], background: Color, size: int) -> Array:
    """(images, size, size, 3) bytes, each image padded to a square."""
    padded = (
        ImageOps.pad(read_image(p, background), (size, size), color=background) for p in paths
    )
    return np.stack([np.asarray(image) for image in padded])


def packed(tiles: Array) -> Array:
    """The bytes of a JPEG file that holds (images, size, size, 3) tiles in a square, row by row."""
    side, size = ceil(sqrt(len(tiles))), tiles.shape[1]
    square = np.resize(tiles, (side, side, size, size, 3)).swapaxes(1, 2)
    file = io.BytesIO()
    Image.fromarray(square.reshape(side * size, side * size, 3)).save(file, "JPEG", quality=85)
    return np.frombuffer(file.getvalue(), dtype=np.uint8)


def unpacked(content: Array, count: int) -> Array:
    """Undo `packed`, for `count` tiles."""
    side = ceil(sqrt(count))
    square = np.asarray(Image.open(io.BytesIO(content.tobytes()), formats=["JPEG"]))
    size = len(square) // side
    return (
        square.reshape(side, size, side, size, 3).swapaxes(1, 2).reshape(-1, size, size, 3)[:count]
    )
