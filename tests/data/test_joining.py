from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import squareform
from support import save_noise

from toposom import InputError
from toposom.data.sets import SetSpec, load_stimulus_set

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


def test_rdm_rows_join_by_name_or_else_in_natural_order():
    order = [2, 0, 3, 1]
    names = [Path(FILES[index]).stem for index in order]
    np.savez("set/named.npz", rdms=RDM[order][:, order], names=names)
    for subject in (2, 10):
        np.save(f"set/sub{subject}.npy", RDM * subject)
    brain = load(brain={"named": "named.npz", "plain": "sub*.npy"}).brain
    assert np.array_equal(brain["named"].values, [RDM])
    assert np.array_equal(brain["plain"].values, [RDM * 2, RDM * 10])
    assert "natural" in brain["plain"].joined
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
