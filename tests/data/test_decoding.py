import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from toposom import InputError, read_image
from toposom.data.decoding import require_readable
from toposom.data.listing import list_images

COLOR = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
GRAY = COLOR[..., 0]


def pixels(path, **options):
    image = read_image(path, **options)
    assert image.mode == "RGB"
    return np.asarray(image).astype(int)


def test_transparency_shows_the_background_not_the_hidden_color():
    alpha = np.tile(np.array([0, 128, 255], dtype=np.uint8), (6, 3))
    Image.fromarray(np.dstack([COLOR, alpha])).save("rgba.png")
    share = alpha[..., None] / 255
    expected = COLOR * share + np.array([10, 200, 90]) * (1 - share)
    assert np.abs(pixels("rgba.png", background=(10, 200, 90)) - expected).max() <= 1
    palette = Image.new("P", (2, 1))
    palette.putpalette([9, 9, 9, 200, 0, 0])
    palette.putdata([0, 1])
    palette.save("palette.png", transparency=0)
    assert pixels("palette.png").tolist() == [[[255, 255, 255], [200, 0, 0]]]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gray.png", GRAY),
        ("deep.png", GRAY.astype("u2") * 257),
        ("deep.tif", GRAY.astype("u2") * 257),
        ("big-endian.tif", (GRAY.astype("u2") * 257).astype(">u2")),
        ("deep.pgm", GRAY.astype("u2") * 257),
        ("float.tif", GRAY.astype("f4") / 255),
    ],
)
def test_gray_is_scaled_by_bit_depth(name, values):
    Image.fromarray(values).save(name)
    assert np.array_equal(pixels(name), np.dstack([GRAY] * 3))


def test_a_dark_16_bit_image_stays_dark():
    Image.fromarray(np.full((2, 2), 250, dtype="u2")).save("dark.png")
    assert pixels("dark.png").max() == 1


def test_a_16_bit_tiff_whose_zero_is_white():
    Image.fromarray(GRAY.astype("u2") * 257).save("x.tif", tiffinfo={262: 0})
    assert np.array_equal(pixels("x.tif")[..., 0], 255 - GRAY)


def test_cmyk_one_bit_and_misnamed_files():
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save("red.jpg", quality=100)
    assert np.abs(pixels("red.jpg") - [255, 0, 0]).max() <= 2
    Image.fromarray(GRAY > 128).save("bits.png")
    assert np.array_equal(pixels("bits.png")[..., 1], (GRAY > 128) * 255)
    Image.fromarray(COLOR).save("really-png.JPEG", "PNG")
    assert np.array_equal(pixels("really-png.JPEG"), COLOR)


@pytest.mark.parametrize("name", ["turned.png", "turned.tif", "turned.webp"])
def test_exif_rotation_is_applied_once(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOR)).save(name, exif=exif, lossless=True)
    assert np.array_equal(pixels(name), COLOR)


def test_all_unreadable_files_are_named_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("toposom.data.decoding.MAX_PIXELS", 5000)
    picture = Image.fromarray(COLOR).resize((60, 60))
    picture.save("good.jpg")
    picture.resize((99, 99)).save("huge.png")
    picture.save("stack.tif", save_all=True, append_images=[picture])
    Image.fromarray(GRAY.astype("f4")).save("range.tif")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:-300])
    (tmp_path / "empty.png").touch()
    (tmp_path / "phone.HEIC").write_bytes(b"ftypheic")
    with pytest.raises(InputError) as refusal:
        require_readable([tmp_path / name for name in list_images(tmp_path)])
    causes = ["truncated", "empty.png", "smaller copy", "phone.HEIC", "outside 0 to 1", "frames"]
    lines = str(refusal.value).splitlines()[1:]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_listing_is_natural_and_passes_over_litter_only(tmp_path):
    images = ["a/image_2.png", "a/image_10.PNG", "a/no_suffix", "b/Image_1.jpg"]
    litter = ["a/._image_2.png", "__MACOSX/a/x.png", "a/.ipynb_checkpoints/x.png", "a/Thumbs.db"]
    for name in images + litter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(COLOR).save(tmp_path / name, "PNG")
    for name in (".DS_Store", "README", "a/notes.txt"):
        (tmp_path / name).write_text("words")
    assert list_images(tmp_path) == images


def test_importing_leaves_the_warning_filters_alone():
    code = (
        "import warnings, numpy, PIL.Image, tqdm; before = warnings.filters[:];"
        "import toposom.data.decoding; assert warnings.filters == before"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_threads_read_large_images_and_damaged_exif_without_a_warning(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 40)
    Image.fromarray(COLOR).save("x.png", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0\x12\x01")
    with pytest.warns(Image.DecompressionBombWarning):
        image = Image.open("x.png")
    with image, pytest.warns(UserWarning, match="EXIF"):
        image.getexif()
    before = warnings.filters[:]
    with ThreadPoolExecutor(8) as pool:
        assert all(np.array_equal(each, COLOR) for each in pool.map(pixels, ["x.png"] * 200))
    assert warnings.filters == before
