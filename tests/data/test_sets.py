from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import squareform
from support import save_noise

from toposom import InputError
from toposom.data.sets import SetSpec, load_stimulus_set, load_training_set
from toposom.storage import file_digest

FILES = ["a/cat_2.png", "a/cat_10.png", "b/cup.png", "b/öl.png"]
CLEAN = "file,kind,size\na/cat_2.png,animal,big\na/cat_10.png,animal,small\nb/cup.png,object,small\nb/öl.png,object,big\n"  # noqa: E501
CONTRASTS = {"big": {"big animals": {"kind": "Animal", "size": "big"}, "others": "rest"}}
RDM = squareform(np.arange(1.0, 7))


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


def test_rdm_rows_join_by_name_or_else_in_natural_order():
    order = [2, 0, 3, 1]
    names = [Path(FILES[index]).stem for index in order]
    np.savez("set/named.npz", rdms=RDM[order][:, order], names=names)
    for subject in (2, 10):
        np.save(f"set/sub{subject}.npy", RDM * subject)
    brain = load(brain={"named": "named.npz", "plain": "sub*.npy"}).brain
    assert np.array_equal(brain["named"].values, [RDM])
    assert np.array_equal(brain["plain"].values, [RDM * 2, RDM * 10])
    assert brain["plain"].image_names is None
    with pytest.raises(InputError, match="could follow either"):
        from_manifest(
            "\n".join([CLEAN.split()[0], *CLEAN.split()[:0:-1]]), brain={"IT": "sub2.npy"}
        )


@pytest.mark.parametrize("key", ["imageNames", "labels", "order"])
def test_names_are_found_under_any_key(key):
    names = np.array([Path(FILES[index]).name for index in (3, 1, 0, 2)], object)
    groups = np.array(["x", "x", "y", "y"], object)
    savemat("set/x.mat", {"conds": groups, "rdm": RDM[[3, 1, 0, 2]][:, [3, 1, 0, 2]], key: names})
    assert np.array_equal(load(brain={"IT": "x.mat"}).brain["IT"].values, [RDM])
    by_order = load(brain={"IT": {"path": "x.mat", "names": False}}).brain["IT"]
    assert not np.array_equal(by_order.values, [RDM])


def test_numbered_rows_join_numbered_files_across_folders():
    for name in ("faces/1", "faces/2", "cars/3", "cars/004"):
        save_noise(Path(f"numbered/{name}.png"), 128, np.random.default_rng(0), (4, 4))
    ids, patterns = [1, 2, 3, 4], np.random.default_rng(0).normal(size=(4, 9))
    rdm = (1 - np.corrcoef(patterns)) * (1 - np.eye(4))
    pd.DataFrame(rdm, ids, ids).to_csv("numbered/a.csv")
    pd.DataFrame(rdm, ids, ids).to_csv("numbered/b.csv", index_label="image")
    pd.DataFrame(patterns, ids).add_prefix("v").to_csv("numbered/c.csv", index_label="id")
    np.savez("numbered/d.npz", rdm=rdm, stim_ids=ids)
    brain = {"a": "a.csv", "b": "b.csv", "c": {"path": "c.csv", "kind": "patterns"}, "d": "d.npz"}
    for rdms in load_stimulus_set("lab", SetSpec(root="numbered", brain=brain)).brain.values():
        np.testing.assert_allclose(rdms.values[0], rdm[[2, 3, 0, 1]][:, [2, 3, 0, 1]], atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_rsatoolboxs_regions_and_sessions_do_not_count_as_subjects():
    from rsatoolbox.rdm import RDMs

    described = {"subj": [1, 1, 1, 2, 2], "roi": ["V1", "IT", "IT", "V1", "IT"]}
    RDMs(np.stack([RDM * n for n in range(1, 6)]), rdm_descriptors=described).save("set/x.h5")
    found = load(brain={"IT": {"path": "x.h5", "key": "IT"}}).brain["IT"]
    assert np.array_equal(found.values, [RDM * 2.5, RDM * 5])
    with pytest.raises(InputError, match="holds the ROIs V1, IT"):
        load(brain={"IT": "x.h5"})


def test_scanning_sessions_do_not_count_as_subjects():
    def save(names):
        structs = [(RDM * number, name) for number, name in enumerate(names, start=1)]
        savemat("set/x.mat", {"RDMs": np.array(structs, [("RDM", "O"), ("name", "O")])})

    save([f"IT | {who} | Session: {number}" for who in "AB" for number in (1, 2)])
    assert np.array_equal(load(brain={"IT": "x.mat"}).brain["IT"].values, [RDM * 1.5, RDM * 3.5])
    save(["IT | A | Session: 1", "V1 | A | Session: 1"])
    with pytest.raises(InputError, match="mixes the regions IT, V1"):
        load(brain={"IT": "x.mat"})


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
