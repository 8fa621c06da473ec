from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import save_noise

from toposom import InputError
from toposom.data.sets import SetSpec, load_stimulus_set, load_training_set
from toposom.storage import file_digest

FILES = ["a/cat_2.png", "a/cat_10.png", "b/cup.png", "b/öl.png"]
CLEAN = "file,kind,size\na/cat_2.png,animal,big\na/cat_10.png,animal,small\nb/cup.png,object,small\nb/öl.png,object,big\n"  # noqa: E501
CONTRASTS = {"big": {"big animals": {"kind": "Animal", "size": "big"}, "others": "rest"}}


@pytest.fixture(autouse=True)
def _images(_own_folders):
    for name in FILES:
        save_noise(Path("set") / name, 128, np.random.default_rng(0), (4, 4))


def load(**settings):
    return load_stimulus_set("lab", SetSpec(root="set", **settings))


def from_manifest(text, **settings):
    Path("set/m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(**{"manifest": "m.csv", "categories": "kind", "contrasts": CONTRASTS} | settings)


def masks(images):
    return {
        name: np.array(each.masks, dtype=int).tolist() for name, each in images.contrasts.items()
    }


def test_each_subfolder_stands_against_the_rest():
    assert masks(load()) == {"a": [[1, 1, 0, 0], [0, 0, 1, 1]], "b": [[0, 0, 1, 1], [1, 1, 0, 0]]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.upper(),
        CLEAN.replace(",", " , ").replace("\n", " \n,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("a/", "").replace("b/", "").replace(".png", ""),
        CLEAN.replace("a/", "C:\\lab\\a\\").replace("ö", "o\u0308"),
        "My stimuli\n\n" + CLEAN,
        "\n".join([CLEAN.split()[0], *CLEAN.split()[:0:-1]]),
    ],
)
def test_manifests_as_people_save_them(text):
    images = from_manifest(text)
    assert list(images.files) == FILES
    assert masks(images) == {
        "animal": [[1, 1, 0, 0], [0, 0, 1, 1]],
        "object": [[0, 0, 1, 1], [1, 1, 0, 0]],
        "big": [[1, 0, 0, 0], [0, 1, 1, 1]],
    }


def test_a_whole_number_is_one_label_however_it_is_written():
    rows = (
        f"{file},{level}" for file, level in zip(FILES, ["1", "1.0", "2e+00", "2"], strict=True)
    )
    images = from_manifest("\n".join(["file,level", *rows]), categories="level", contrasts={})
    assert masks(images)["2"] == [[0, 0, 1, 1], [1, 1, 0, 0]]


def test_a_workbook_equals_its_csv():
    expected = masks(from_manifest(CLEAN))
    pd.read_csv("set/m.csv").to_excel("m.xlsx", index=False)
    assert masks(load(manifest="m.xlsx", categories="kind", contrasts=CONTRASTS)) == expected


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (CLEAN.encode("cp1252"), {}, "CSV UTF-8"),
        (CLEAN.encode("utf-16"), {}, "CSV UTF-8"),
        (CLEAN.replace("cup", "mug"), {}, "not in the folder: 'b/mug.png'"),
        (CLEAN + "b/cup.png,animal,big\n", {}, "more than once: b/cup.png"),
        (CLEAN.replace("file", "what"), {}, "no column of file names"),
        (CLEAN.replace("object,small", ",small"), {}, "no kind: b/cup.png"),
        (CLEAN.replace("object,small", "object,"), {}, "no size, and would count as 'rest'"),
        (CLEAN.replace("object,small", "object,cup,small"), {}, r"row\(s\) 4"),
        (CLEAN, {"categories": {"x": {"kind": "animl"}}}, "Did you mean animal"),
        (CLEAN, {"categories": {"x": {"kind": "animal"}, "y": {"size": "big"}}}, "share 1 image"),
        (CLEAN, {"categories": None, "contrasts": {}}, "one of the columns kind, size"),
    ],
)
def test_doubtful_manifests_name_the_cause(text, settings, message):
    with pytest.raises(InputError, match=message):
        from_manifest(text, **settings)


def test_no_image_is_dropped_silently(capsys):
    save_noise(Path("set/stray.png"), 128, np.random.default_rng(0))
    with pytest.raises(InputError, match=r"no label: stray\.png"):
        load()
    from_manifest(CLEAN)
    assert "stray.png" in capsys.readouterr().err


def test_a_set_that_users_bring_says_where_to_get_it():
    with pytest.raises(InputError, match=r"data.cohen\.\nAsk the lab\."):
        load_stimulus_set("cohen", SetSpec(source="cohen", obtain="Ask the lab."))


def test_emoji_probes_are_held_out_from_training():
    training = load_training_set("emoji", SetSpec(source="emoji", subfolder="training"))
    probes = load_stimulus_set("emoji", SetSpec(source="emoji", subfolder="probes"))
    assert len(training) > 800
    assert [mask.sum() for mask in probes.categories.values()] == [30] * 5
    assert not set(map(file_digest, training.paths)) & set(map(file_digest, probes.paths))
    probes.paths[0].unlink()
    assert len(load_stimulus_set("emoji", SetSpec(source="emoji", subfolder="probes"))) == 150
