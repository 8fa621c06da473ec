import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import squareform
from support import save_noise

from toposom import InputError, read_image
from toposom.data import copies
from toposom.data.sets import SetSpec, load_stimulus_set, load_training_set
from toposom.metrics.selectivity import permutation_test

FILES = ("a/1.png", "a/2.png", "b/1.png", "b/2.png")


@pytest.fixture(autouse=True)
def _images(_own_folders):
    for seed, name in enumerate(FILES):
        save_noise(Path("set", name), 128, np.random.default_rng(seed), (4, 6))


def load(root="set", **settings):
    return load_stimulus_set("lab", SetSpec(root=root, **settings))


def test_copies_count_once_however_they_were_saved(capsys):
    once = load()
    shutil.copy("set/a/1.png", "set/a/1 (1).png")
    read_image("set/b/1.png").save("set/b/3.tif")
    read_image("set/b/1.png").convert("RGBA").save("set/b/4.png", dpi=(300, 300))
    images = load()
    assert (images.files, images.digest) == (FILES, once.digest)
    assert images.copies == {"a/1 (1).png": "a/1.png", "b/3.tif": "b/1.png", "b/4.png": "b/1.png"}
    assert images.categories["a"].tolist() == [True, True, False, False]
    assert capsys.readouterr() == ("", "")


def test_one_pixel_or_another_shape_makes_another_picture():
    values = np.array(read_image("set/a/1.png"))
    Image.fromarray(values.reshape(6, 4, 3)).save("set/a/3.png")
    values[3, 5, 2] ^= 1
    Image.fromarray(values).save("set/a/4.png")
    assert len(load()) == 6


def test_two_labels_linked_to_one_folder_are_refused():
    Path("set/c").symlink_to("a")
    with pytest.raises(InputError, match=r"labels: a/1.png = c/1.png \(label\), a/2.png = c/2"):
        load()


def test_copies_may_differ_in_a_row_counter_only():
    shutil.copy("set/a/1.png", "set/a/3.png")
    rows = [f"{n},{file},{file[0]},{file[2] == '2'}" for n, file in enumerate([*FILES, "a/3.png"])]
    text = "\n".join(["id,file,label,round", *rows])
    Path("m.csv").write_text(text)
    assert load(manifest="m.csv").files == FILES
    Path("m.csv").write_text(text.removesuffix("False") + "True")
    with pytest.raises(InputError, match=r"a/1.png = a/3.png \(round\)"):
        load(manifest="m.csv")


def test_brain_data_and_label_ranges_count_the_copy_and_then_lose_it():
    shutil.copy("set/a/1.png", "set/a/3.png")
    rdm = squareform(np.arange(1.0, 11))
    np.savez("set/it.npz", rdm=rdm, names=[*FILES[:2], "a/3.png", *FILES[2:]])
    images = load(brain={"IT": "it.npz"}, label_ranges={"x": [1, 4], "y": [5, 5]})
    assert images.labels["label"].tolist() == ["x", "x", "x", "y"]
    assert np.array_equal(images.brain["IT"].values, [np.delete(np.delete(rdm, 2, 0), 2, 1)])


def test_only_new_content_is_decoded(monkeypatch):
    decoded = []
    monkeypatch.setattr(copies, "read_image", lambda *a: decoded.append(a) or read_image(*a))
    assert load().files == load().files
    assert len(decoded) == 4
    shutil.copy("set/a/1.png", "set/a/2.png")
    assert load().copies == {"a/2.png": "a/1.png"}


def test_stimuli_among_the_training_images_are_named():
    save_noise(Path("training/2.png"), 128, np.random.default_rng(9), (4, 6))
    assert copies.shared_images(load(), load_training_set("t", SetSpec(root="training"))) == []
    shutil.copy("set/a/2.png", "training/renamed.png")
    read_image("set/b/1.png").save("training/1.bmp")
    training = load_training_set("t", SetSpec(root="training"))
    assert copies.shared_images(load(), training) == ["a/2.png", "b/1.png"]


def test_copied_stimuli_give_no_more_false_positives_than_chance():
    random = np.random.default_rng(0)
    for name in (f"null/{label}/{number}.png" for label in "ab" for number in range(12)):
        save_noise(Path(name), 128, random, (4, 4))
        if int(Path(name).stem) < 3:
            shutil.copy(name, name.replace(".png", " copy.png"))

    def false_positives(files):
        originals = [file.replace(" copy", "") for file in files]
        picture, first = (
            np.unique(originals, return_inverse=True)[1],
            np.char.startswith(files, "a"),
        )
        tests = (
            permutation_test(random.normal(size=(24, 50))[picture], first, ~first, 99, random)
            for _ in range(600)
        )
        return np.mean([test.p_first <= 0.05 for test in tests])

    images = load("null")
    assert 0.025 < false_positives(images.files) < 0.075
    assert false_positives([*images.files, *images.copies]) > 0.12
