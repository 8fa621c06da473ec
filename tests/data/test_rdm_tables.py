"""Tables of RDMs with totals, or with a row too many or too few.

Six is also the number of pairs of four images, so an oblong table could pass for condensed RDMs.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from toposom import InputError, read_rdms

RANDOM = np.random.default_rng(1)
RDM = squareform(pdist(RANDOM.normal(size=(6, 3))))
NAMES = [f"img_{letter}.png" for letter in "abcdef"]
TABLE = pd.DataFrame(RDM, NAMES, NAMES)
CONDENSED = RANDOM.random((7, 6))


def with_row(table, how="sum", name="Total"):
    return pd.concat([table, table.agg(how).to_frame(name).T])


def with_column(table, how="sum", name="Total"):
    return with_row(table.T, how, name).T


SUMMARIZED = {
    "row of totals": with_row(TABLE),
    "column of means": with_column(TABLE, "mean", "Mean"),
    "both totals": with_column(with_row(TABLE)),
    "both means": with_column(with_row(TABLE, "mean", "average"), "mean", "average"),
    "means off the diagonal": with_row(TABLE, lambda column: column.sum() / 5, "Mean"),
    "totals on top": with_row(TABLE).iloc[[6, *range(6)]],
    "totals of a triangle": with_row(TABLE.where(np.tri(6) > 0)),
}


@pytest.mark.parametrize("name", SUMMARIZED)
def test_named_totals_are_left_out(name, capsys):
    SUMMARIZED[name].to_csv("x.csv", float_format="%.2f")
    SUMMARIZED[name].to_excel("x.xlsx")
    for path in ("x.csv", "x.xlsx"):
        found = read_rdms(path)
        np.testing.assert_allclose(found.values, [RDM], atol=0.005)
        assert found.image_names == tuple(NAMES)
        assert f"Left out of {path}" in capsys.readouterr().err


@pytest.mark.parametrize("name", SUMMARIZED)
def test_unnamed_totals_are_refused(name):
    SUMMARIZED[name].to_csv("x.csv", header=False, index=False)
    with pytest.raises(InputError, match="is the sum or the mean of the others"):
        read_rdms("x.csv")


def test_the_mean_of_the_subjects_is_no_further_subject():
    table = with_row(pd.DataFrame(CONDENSED, [f"sub-{n}" for n in range(7)]), "mean", "Mean")
    table.to_csv("x.csv")
    np.testing.assert_allclose(read_rdms("x.csv").values, [*map(squareform, CONDENSED)])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop(NAMES[2]), {}, "the column 'img_c.png' has no row"),
        (with_row(TABLE.drop(NAMES[2])), {}, "the column 'img_c.png' has no row"),
        (with_row(TABLE, "var", "Variance"), {}, "the row 'Variance' has no column"),
        (with_row(TABLE, name="Summe"), {}, "last row of numbers is the sum"),
        (with_row(pd.DataFrame(CONDENSED, [*"abcdefg"]), "std", "SD"), {}, "row 'SD' seems to"),
        (TABLE.drop(NAMES[2]), {"index": False, "header": False}, "5 × 6 and has a diagonal"),
        (with_row(TABLE, "std"), {"index": False, "header": False}, "7 × 6 and has a diagonal"),
        (TABLE.set_axis(range(101, 107)), {"header": False}, "6 × 7 and has a diagonal"),
        (pd.DataFrame(CONDENSED, columns=NAMES), {"index": False}, "seem to name images"),
        (pd.DataFrame(CONDENSED.T, [f"img_{n}" for n in range(6)]), {}, "kind=patterns"),
        (pd.DataFrame(CONDENSED, columns=[*"uvwxyz"]), {}, "seem to name images"),
    ],
)
def test_other_oblong_tables_are_refused_with_the_cause(table, options, message):
    table.to_csv("x.csv", **options)
    with pytest.raises(InputError, match=message):
        read_rdms("x.csv")


@pytest.mark.parametrize("rdm", [RDM, np.tril(RDM), np.triu(RDM)], ids=["whole", "lower", "upper"])
def test_an_array_that_lacks_a_row_is_refused(rdm):
    np.save("x.npy", np.delete(rdm, 2, axis=0))
    with pytest.raises(InputError, match="rows or columns added or missing"):
        read_rdms("x.npy")


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ([f"{a}-{b}" for a, b in combinations(NAMES[:4], 2)], {}),
        ([f"{a} vs {b}" for a, b in combinations(["cat", "dog", "car", "cup"], 2)], {}),
        ([f"pair{n}" for n in range(6)], {}),
        (["ab", "ac", "ad", "bc", "bd", "cd"], {"condensed": "rows"}),
    ],
)
def test_condensed_rows_under_the_names_of_pairs_are_read(header, options):
    pd.DataFrame(CONDENSED, columns=header).to_csv("x.csv", index=False)
    found = read_rdms("x.csv", **options)
    np.testing.assert_allclose(found.values, [*map(squareform, CONDENSED)])


def test_a_stimulus_may_be_the_word_total():
    words = ["mean", "kind", "all", "some", "part", "total"]
    pd.DataFrame(RDM, words, words).to_csv("x.csv")
    assert read_rdms("x.csv").image_names == tuple(words)
