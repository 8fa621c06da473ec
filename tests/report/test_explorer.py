"""Both pages in Chromium."""

import base64
import io

import numpy as np
from made_up_runs import make_run
from PIL import Image

import toposom
from toposom.cli import main

HOSTILE = "</script><b>"
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}


def place(page, down, across):
    box = page.locator("#sheet").bounding_box()
    return {"x": across * box["width"], "y": down * box["height"]}


def top_files(page):
    return page.locator("#top button").evaluate_all("all => all.map(each => each.title)")


def names(top):
    return [f"{name}/{file}" for name, file in zip(top["set"], top["file"], strict=True)]


def picture(source):
    content = base64.b64decode(source.partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), dtype=int)


def cells(page):
    """The color at the middle of each unit of the 4 × 6 sheet."""
    pixels = picture(page.locator("#sheet").evaluate("canvas => canvas.toDataURL()"))
    side = len(pixels) // 4
    return pixels[side // 2 :: side, side // 2 :: side]


def test_a_unit_shows_the_images_that_open_run_gives(planted, browse):
    run, page = toposom.open_run(planted), browse(planted / "report.html")
    page.click("#sheet", position=place(page, 1.5 / 4, 0.5 / 6))
    top = run.top_images((1, 0))
    assert top_files(page) == names(top)
    shown = picture(page.locator("#top img").first.get_attribute("src"))
    assert np.array_equal(shown, top["image"][0])
    means = page.locator("#conditions tr td:last-child").all_inner_texts()
    expected = run.labels("colors").assign(r=run.responses("colors")[:, 6]).groupby("category")["r"]
    for mean, name in zip(means, [HOSTILE, "green", "blue"], strict=True):
        assert float(mean) == float(f"{expected.mean()[name]:.3g}")

    page.hover("#sheet", position=place(page, 3.5 / 4, 5.5 / 6))
    assert top_files(page) == names(run.top_images(23))
    page.hover("h1")
    page.keyboard.press("ArrowRight")  # Over the dead unit.
    assert page.inner_text("#readout") == "Unit 8 prefers “green” to the others in the key."
    for _ in range(2):  # The second is at the edge.
        page.keyboard.press("ArrowUp")
    assert top_files(page) == names(run.top_images(2))


def test_the_sheet_takes_each_coloring_and_names_stay_text(planted, browse):
    page = browse(planted / "report.html", **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.select_option("#coloring", label=f"d′: {HOSTILE} (colors)")
    redness = cells(page)[0, :, 0] - cells(page)[0, :, 2]
    assert list(redness > 0) == [True, True, False, False, False, False]
    page.tap("#sheet", position=place(page, 0.1, 0.1))
    for part in ("#key", "#top", "#conditions"):
        assert HOSTILE in page.inner_text(part)
    assert not page.locator("#key b, #conditions b, #top span b, .answer b").count()

    page.click("#browse summary")
    page.click("#gallery button[title^='colors/blue/']")
    brightness = cells(page)[0].sum(1)
    assert brightness[4:].min() > brightness[:4].max()
    page.select_option("#coloring", label="each unit's best of colors")
    page.wait_for_function("sheet.getContext('2d').getImageData(9, 9, 1, 1).data[3]")
    assert list(cells(page)[0].argmax(1)) == [0, 0, 1, 1, 2, 2]


def test_a_large_irregular_sheet_is_thinned_and_says_so(browse, monkeypatch):
    monkeypatch.setattr("toposom.report.explorer.SIDE", 12)
    monkeypatch.setattr("toposom.report.explorer.MOST_CELLS", 1500)
    random, labels = np.random.default_rng(0), np.repeat(["up", "down"], 20)
    positions = random.uniform(0, [1, 2], (600, 2))
    responses = random.random((40, 600)) + 2 * (
        (labels == "up")[:, None] == (positions[:, 0] < 0.5)
    )
    settings = ["analyses=[preference]"]
    run = toposom.evaluate(responses, positions, labels=labels, folder="run", overrides=settings)
    page = browse("run/report.html")
    assert "of 600 units" in page.inner_text("#thinned")
    assert "of 40 images" in page.inner_text("#thinned")
    page.click("#sheet", position=place(page, 0.25, 0.8))
    unit = int(page.input_value("#unit"))
    assert np.allclose(positions[unit], [0.25, 1.6], atol=0.2)
    assert page.inner_text("#readout") == f"Unit {unit} prefers “up” to “down”."
    assert top_files(page) == names(run.top_images(unit))


def test_a_comparison_steps_through_depths_and_models_on_aligned_maps(browse):
    def weaker_and_turned(values):
        return np.rot90(values)[::-1] / 2

    swept = ("layer", "readout")
    for readout in ("dot", HOSTILE):
        for layer, turn in {"early": weaker_and_turned, "late": np.copy}.items():
            name, depth = f"{len(readout)}{layer}", float(layer == "late")
            make_run(name, turn=turn, swept=swept, layer=layer, readout=readout, depth=depth)
    main(["compare", "sweep"])
    page = browse("comparison/comparison.html")

    def dprimes():
        found = []
        for down, across in ((0.05, 0.05), (0.05, 0.95), (0.95, 0.05)):
            page.click("#sheet", position=place(page, down, across))
            found.append(float(page.inner_text("#readout")[:-1].split()[-1].replace("−", "-")))
        return np.array(found)

    assert page.inner_text("#layer") == "early"
    early = dprimes()
    page.press("#depth", "ArrowRight")
    page.select_option("#model", index=1)
    assert page.inner_text("#layer") == "late"
    assert np.ptp(early) > 1
    np.testing.assert_allclose(dprimes(), 2 * early, atol=1.6)
    assert page.locator("#strips h4").count() == 2
    assert "script><b>" in page.inner_text("#strips")
