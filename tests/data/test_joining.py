import hashlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from toposom import InputError
from toposom.data.brain.joining import load_roi
from toposom.metrics.inference import sign_flip_test

NOISE = np.random.default_rng(0)
FILES = [f"img_{number}.png" for number in range(1, 13)]
PADDED = [f"img_{number:02d}.png" for number in range(1, 13)]
RDM = squareform(pdist(np.random.default_rng(0).normal(size=(12, 5))))
SHUFFLE = np.random.default_rng(1).permutation(12)
NAMES = np.array(FILES, object)[SHUFFLE]
SHUFFLED = RDM[SHUFFLE][:, SHUFFLE]
SCANS = np.stack([RDM * number for number in (1, 2, 3, 6)])
"""Two people's two scans each."""
PEOPLE = [RDM * 1.5, RDM * 4.5]


def load(path, files=FILES, labels=None, manifest=None, **keys):
    return load_roi({"path": path, **keys}, Path(), files, labels or {}, manifest)


def assert_rdms(region, expected):
    np.testing.assert_allclose(region.values, expected, atol=1e-12)


def structs(**fields):
    kinds = [(name, "O") for name in fields]
    return np.array(list(zip(*fields.values(), strict=True)), kinds)


def cells(items, shape=-1):
    return np.fromiter(items, object).reshape(shape)


def save_v73(path, variables):
    """As MATLAB lays such a file out: reversed axes, UTF-16 text, and references for cells."""

    def write(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for key, member in value.items():
                write(item, key, member)
        elif isinstance(value, str):
            item, kind = (
                group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"),
                "char",
            )
        elif value.dtype.names:
            return write(group, name, {key: value[key] for key in value.dtype.names})
        elif value.dtype == object:
            links = [write(pool, str(next(count)), cell).ref for cell in value.flat]
            data = np.atleast_2d(np.array(links, h5py.ref_dtype).reshape(value.shape)).T
            item, kind = group.create_dataset(name, data=data, dtype=h5py.ref_dtype), "cell"
        else:
            item, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        pool, count = file.create_group("#refs#"), iter(range(10**6))
        for name, value in variables.items():
            write(file, name, value)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_rsatoolbox(path, rdms, **described):
    from rsatoolbox.rdm import RDMs

    RDMs(rdms, rdm_descriptors=described).save(path)


both_mat_versions = pytest.mark.parametrize("save", [savemat, save_v73])
with_rsatoolbox = pytest.mark.filterwarnings("ignore")


@both_mat_versions
@pytest.mark.parametrize(
    "beside",
    [
        {"anything": NAMES, "conds": cells("xxxxxxyyyyyy")},
        {"files": structs(name=NAMES, bytes=np.ones((12, 1)))},
        {"files": structs(name=[".", "..", *NAMES], folder=["C:\\lab"] * 14)},
        {"info": {"stimuli": {"shown": NAMES}}},
        {"stimuli": cells({"file": name} for name in NAMES)},
        {"table": np.column_stack([cells("xxxxxxyyyyyy"), NAMES])},
        {"table": np.stack([NAMES, cells(np.ones((12, 1)))])},
        {"names": NAMES[:, None]},
        {"names": cells(["file", *NAMES])},
        {"notes": cells(["scanned in 2020", NAMES])},
        {"stim_ids": SHUFFLE + 1.0},
        {"names": NAMES, "titles": cells("abcdefghijkl")},
    ],
)
def test_names_are_found_wherever_they_lie(save, beside):
    save("x.mat", {"rdm": SHUFFLED, **beside})
    region = load("x.mat", order="natural")
    assert_rdms(region, [RDM])
    assert region.joined == "joined by name"


def test_names_in_a_column_an_attribute_or_a_comment():
    np.savez("x.npz", rdm=SHUFFLED, shown=NAMES.astype(str)[:, None])
    np.savetxt("x.txt", SHUFFLED, header=" ".join(["images:", *NAMES]))
    with h5py.File("own.h5", "w") as file:
        file.create_dataset("IT/rdm", data=SHUFFLED).attrs["rows"] = list(NAMES)
    with h5py.File("root.h5", "w") as file:
        file["IT/rdm"], file.attrs["stimuli"] = SHUFFLED, NAMES.astype("S")
    for path in ("x.npz", "x.txt", "own.h5", "root.h5"):
        assert_rdms(load(path), [RDM])


def test_each_file_is_joined_by_its_own_names():
    np.savez("s1.npz", rdm=SHUFFLED, names=NAMES.astype(str))
    np.savez("s2.npz", rdm=2 * RDM, names=FILES)
    assert_rdms(load("s*.npz"), [RDM, 2 * RDM])


def test_lists_that_fit_in_different_orders_need_the_names_key():
    savemat("x.mat", {"rdm": SHUFFLED, "listing": cells(FILES), "info": {"rows": NAMES}})
    with pytest.raises(InputError, match=r"listing, info\.rows name the rows in different orders"):
        load("x.mat")
    assert_rdms(load("x.mat", names="info.rows"), [RDM])
    assert_rdms(load("x.mat", names=False, order="natural"), [SHUFFLED])


@pytest.mark.parametrize(
    "beside",
    [
        {"shown": NAMES[1:]},
        {"shown": cells([*NAMES[1:], NAMES[1]])},
        {"shown": cells(["typo", *NAMES[1:]]), "listing": cells(FILES)},
        {"shown": cells(["title", *(name.replace("png", "jpg") for name in NAMES)])},
        {"shown": cells("abcdefghijkl")},
        {"shown": SHUFFLE},
    ],
)
def test_a_list_that_nearly_fits_is_never_passed_over(beside):
    savemat("x.mat", {"rdm": SHUFFLED, **beside})
    with pytest.raises(InputError, match=r"shown does not fit.* Set names"):
        load("x.mat", key="rdm", order="natural")


def test_matlab_strings_may_hide_names():
    save_v73("x.mat", {"rdm": RDM, "names": np.ones(6)})
    with h5py.File("x.mat", "r+") as file:
        file["names"].attrs["MATLAB_object_decode"] = 3
    with pytest.raises(InputError, match="cellstr"):
        load("x.mat", PADDED)
    assert_rdms(load("x.mat", PADDED, names=False), [RDM])


def test_unnamed_rows_need_an_order_where_orders_differ():
    by_text = np.argsort(FILES)
    np.save("natural.npy", RDM)
    np.save("sorted.npy", RDM[by_text][:, by_text])
    np.save("manifest.npy", SHUFFLED)
    with pytest.raises(InputError, match=r"order=natural \(img_1.png, img_2.*order=sorted"):
        load("natural.npy")
    for order in ("natural", "sorted", "manifest"):
        region = load(f"{order}.npy", manifest=list(NAMES), order=order)
        assert_rdms(region, [RDM])
        assert region.joined == f"in the files' {order} order"
    assert_rdms(load("manifest.npy", order=list(NAMES)), [RDM])
    assert_rdms(load("natural.npy", PADDED, manifest=PADDED), [RDM])
    with pytest.raises(InputError, match="order=manifest"):
        load("natural.npy", PADDED, manifest=PADDED[::-1])
    with pytest.raises(InputError, match="'manifest'"):
        load("natural.npy", order="manifest")


def test_numbered_rows_join_numbered_files_across_folders():
    files = ["cars/3.png", "cars/4.png", "faces/1.png", "faces/2.png"]
    ids, patterns = [1, 2, 3, 4], np.random.default_rng(0).normal(size=(4, 9))
    rdm = (1 - np.corrcoef(patterns)) * (1 - np.eye(4))
    pd.DataFrame(rdm, ids, ids).to_csv("a.csv")
    pd.DataFrame(rdm, ids, ids).to_csv("b.csv", index_label="image")
    pd.DataFrame(patterns, ids).add_prefix("v").to_csv("c.csv", index_label="id")
    np.savez("d.npz", rdm=rdm, stim_ids=ids)
    keys = {"a.csv": {"names": "rows"}, "b.csv": {}, "c.csv": {"kind": "patterns"}, "d.npz": {}}
    for path, own in keys.items():
        assert_rdms(load(path, files, **own), [rdm[[2, 3, 0, 1]][:, [2, 3, 0, 1]]])
    # R numbers any matrix so.
    with pytest.raises(InputError, match="names=rows"):
        load("a.csv", files)


@with_rsatoolbox
@pytest.mark.parametrize("descriptor", ["subj", "participant", "SubjectID"])
def test_a_person_counts_once_in_rsatoolboxs_files(descriptor):
    save_rsatoolbox("all.h5", SCANS, **{descriptor: list("AABB")}, session=[1, 2, 1, 2])
    save_rsatoolbox("bare.h5", SCANS, **{descriptor: list("AABB")}, age=[20, 20, 31, 31])
    for number, name in enumerate("AB"):
        own, first = SCANS[2 * number : 2 * number + 2], SCANS[number::2]
        save_rsatoolbox(f"s{number}.h5", own, **{descriptor: [name] * 2}, run=[1, 2])
        save_rsatoolbox(f"day{number}.h5", first, **{descriptor: ["A", "B"]})
    for path in ("all.h5", "bare.h5", "s*.h5", "day*.h5"):
        region = load(path, PADDED)
        assert_rdms(region, PEOPLE)
        assert (region.subjects, region.scans) == (("A", "B"), 4)


@with_rsatoolbox
@pytest.mark.parametrize("descriptor", ["roi", "mask", "parcel"])
def test_regions_are_never_pooled(descriptor):
    save_rsatoolbox("x.h5", SCANS, subj=[1, 1, 2, 2], **{descriptor: ["V1", "IT"] * 2})
    with pytest.raises(InputError, match=f"V1, IT.*where={{{descriptor}:"):
        load("x.h5", PADDED)
    assert_rdms(load("x.h5", PADDED, where={descriptor: "IT"}), SCANS[1::2])
    if descriptor == "roi":
        assert_rdms(load("x.h5", PADDED, key="IT"), SCANS[1::2])


@with_rsatoolbox
def test_unknown_descriptors_are_refused_by_name_until_keys_explain_them():
    save_rsatoolbox("x.h5", SCANS, monkey=list("AABB"), block=[1, 2, 1, 2])
    with pytest.raises(InputError, match=r"block \(1, 2\) and monkey \(A, B\).*Set subjects"):
        load("x.h5", PADDED)
    with pytest.raises(InputError, match="scans=block"):
        load("x.h5", PADDED, subjects="monkey")
    assert_rdms(load("x.h5", PADDED, subjects="monkey", scans="block"), PEOPLE)


@pytest.mark.parametrize(
    ("pattern", "subjects"),
    [
        ("sub-0{}_ses-{}_IT.npy", ("sub-01", "sub-02")),
        ("sub-0{0}/ses-{1}/sub-0{0}_rdm.npy", ("sub-01", "sub-02")),
        ("Run{1}_S{0}.npy", ("S1", "S2")),
        ("monkey{}_session_{}.npy", ("monkey1", "monkey2")),
    ],
)
def test_file_names_tell_people_from_scans(pattern, subjects):
    for number, rdm in enumerate(SCANS):
        path = Path(pattern.format(number // 2 + 1, number % 2 + 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, rdm)
    region = load(pattern.format("*", "*"), PADDED)
    assert_rdms(region, PEOPLE)
    assert region.subjects == subjects


@pytest.mark.parametrize(
    "names", ["ann_1 ann_2 bo_1 bo_2", "s1_IT s1_V1 s2_IT s2_V1", "scan1 scan2 scan3 scan4"]
)
def test_file_names_that_could_be_read_two_ways(names):
    for name, rdm in zip(names.split(), SCANS, strict=True):
        np.save(name, rdm)
    with pytest.raises(InputError, match="differ in file"):
        load("*.npy", PADDED)
    assert_rdms(load("*.npy", PADDED, subjects=list("AABB"), scans="file"), PEOPLE)


def test_plain_files_and_stacks_hold_subjects():
    np.save("stack.npy", SCANS)
    for name, rdm in zip(("ann", "bo", "cy", "di"), SCANS, strict=True):
        np.save(f"IT_{name}.npy", rdm)
    stack, files = load("stack.npy", PADDED), load("IT_*.npy", PADDED)
    assert (stack.subjects, files.subjects[:2]) == (("1", "2", "3", "4"), ("IT_ann", "IT_bo"))
    assert stack.digest == files.digest == hashlib.sha256(SCANS.tobytes()).hexdigest()
    assert_rdms(load("stack.npy", PADDED, subjects=[1, 1, 2, 2]), PEOPLE)


def test_a_stack_in_each_persons_file_could_be_scans_or_regions():
    np.save("sub-01.npy", SCANS[:2])
    np.save("sub-02.npy", SCANS[2:])
    with pytest.raises(InputError, match="subject sub-01 differ in axis1"):
        load("sub*.npy", PADDED)
    assert_rdms(load("sub*.npy", PADDED, scans="axis1"), PEOPLE)
    assert_rdms(load("sub*.npy", PADDED, subjects=["file", "axis1"]), SCANS)


@both_mat_versions
@pytest.mark.parametrize(
    "rdms",
    [
        cells(SCANS, (2, 2)),
        cells(np.moveaxis(SCANS.reshape(2, 2, 12, 12), 1, -1)),
        SCANS.reshape(2, 2, 12, 12),
        structs(RDM=SCANS).reshape(2, 2),
    ],
)
def test_two_axes_of_rdms_need_a_key(save, rdms):
    save("x.mat", {"rdms": rdms})
    with pytest.raises(InputError, match=r"axis1 \(1, 2\) and axis2 \(1, 2\)"):
        load("x.mat", PADDED)
    assert_rdms(load("x.mat", PADDED, scans="axis2"), PEOPLE)
    assert_rdms(load("x.mat", PADDED, where={"axis2": 2}), SCANS[1::2])


@both_mat_versions
def test_struct_arrays_name_people_scans_and_regions(save):
    names = [f"IT | {who} | Session: {number}" for who in "AB" for number in (1, 2)]
    save("x.mat", {"RDMs": structs(RDM=SCANS, name=names).reshape(2, 2)})
    assert_rdms(load("x.mat", PADDED), PEOPLE)
    save("x.mat", {"RDMs": structs(RDM=SCANS, subject=list("AABB"))})
    assert_rdms(load("x.mat", PADDED), PEOPLE)
    for names, message in ((["IT | A", "V1 | A"], "the ROIs IT, V1"), (["IT", "V1"], "in name")):
        save("x.mat", {"RDMs": structs(RDM=SCANS[:2], name=names)})
        with pytest.raises(InputError, match=message):
            load("x.mat", PADDED)


def test_lists_beside_an_array_and_a_tables_row_names_tell_people_apart():
    np.savez("x.npz", rdms=SCANS, subjects=[7, 7, 9, 9], sessions=[1, 2, 1, 2])
    rows = [f"sub-{who}_run-{number}" for who in "79" for number in (1, 2)]
    pd.DataFrame([squareform(rdm) for rdm in SCANS], rows).to_csv("x.csv")
    for path in ("x.npz", "x.csv"):
        assert_rdms(load(path, PADDED), PEOPLE)


def test_a_subject_who_is_all_nan_is_named_and_can_be_left_out():
    np.savez("x.npz", rdms=[RDM, RDM * np.nan, RDM * 2], subjects=["ann", "bo", "cy"])
    with pytest.raises(InputError, match=r"subjects \(bo\).* 66 missing values of 66"):
        load("x.npz", PADDED)
    assert load("x.npz", PADDED, where={"subjects": ["ann", "cy"]}).subjects == ("ann", "cy")


def test_repeated_scans_keep_the_false_positive_rate():
    """People differ from one another and repeat themselves, and none follows the model."""
    random, model = np.random.default_rng(0), squareform(RDM)
    people, repeats, studies = 8, 4, 400

    def is_significant(rdms):
        fits = np.corrcoef(model, [squareform(rdm) for rdm in rdms])[0, 1:]
        return sign_flip_test(fits[:, None], 499, random)[0] <= 0.05

    found = []
    for _ in range(studies):
        scans = np.repeat(random.random((people, 66)), repeats, 0)
        scans += 0.3 * random.random(scans.shape)
        np.savez("x.npz", rdms=scans, participant=np.repeat(range(people), repeats))
        loaded = load("x.npz", PADDED).values
        found.append([is_significant(loaded), is_significant(map(squareform, scans))])
    of_people, of_scans = np.mean(found, 0)
    assert abs(of_people - 0.05) < 3 * np.sqrt(0.05 * 0.95 / studies)
    assert of_scans > 0.15


KINDS = {"kind": np.array(["words", "faces", "cars", "bodies"]).repeat(3)}


def test_conditions_join_by_name_and_may_be_only_some():
    names = ["Faces", "words", "cars"]
    table = pd.DataFrame(RDM[:3, :3], names, names)
    table.to_csv("s1.csv")
    (2 * table).iloc[::-1, ::-1].to_csv("s2.csv")
    region = load("s*.csv", labels=KINDS, conditions="Kind")
    assert_rdms(region, [RDM[:3, :3], 2 * RDM[:3, :3]])
    rows = {name: list(np.flatnonzero(mask)) for name, mask in region.conditions.items()}
    assert list(rows.items()) == [("faces", [3, 4, 5]), ("words", [0, 1, 2]), ("cars", [6, 7, 8])]

    fewer = region.of_images(np.arange(12) != 0)
    assert_rdms(fewer, region.values)
    assert list(np.flatnonzero(fewer.conditions["faces"])) == [2, 3, 4]
    assert fewer.digest != region.digest
    with pytest.raises(InputError, match="words"):
        region.of_images(np.arange(12) > 2)
    table.rename({"cars": "cats"}).rename(columns={"cars": "cats"}).to_csv("s1.csv")
    with pytest.raises(InputError, match="'cats'"):
        load("s1.csv", labels=KINDS, conditions="kind")


def test_unnamed_conditions_need_their_order_unless_all_orders_agree():
    np.save("all.npy", RDM[:4, :4])
    np.save("some.npy", RDM[:3, :3])
    keys = {"labels": KINDS, "conditions": "kind"}
    for path in ("all.npy", "some.npy"):
        with pytest.raises(InputError, match="in order"):
            load(path, **keys)
    order = ["cars", "bodies", "faces"]
    region = load("some.npy", order=order, **keys)
    assert_rdms(region, [RDM[:3, :3]])
    assert list(region.conditions) == order
    in_order = load("all.npy", labels={"kind": np.sort(KINDS["kind"])}, conditions="kind")
    assert list(in_order.conditions) == ["bodies", "cars", "faces", "words"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"oder": "sorted"}, "Did you mean order"),
        ({"order": "sort"}, "Did you mean sorted"),
        ({"names": "no"}, "Unknown list of names"),
        ({"conditions": "size"}, "Unknown label column"),
        ({"where": {"axis1": 5}}, "Unknown axis1"),
        ({"subjects": list("AAB")}, "could also list 4 names"),
    ],
)
def test_wrong_settings(keys, message):
    np.save("x.npy", SCANS)
    with pytest.raises(InputError, match=message):
        load("x.npy", PADDED, KINDS, **keys)


def test_the_published_struct_array_is_four_people(published):
    files = [f"{number:02d}.jpg" for number in range(92)]
    region = load(published / "rdm_formats/92_brainRDMs.mat", files)
    assert (region.subjects, region.scans) == (("BE", "KO", "SN", "TI"), 8)
