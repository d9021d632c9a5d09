"""The book in Chromium, opened from its folder. Its people are numbered, as AIBL's are."""

import io
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlparse

import nibabel as nib
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from adlib.pipeline.run import open_run
from adlib.report.book import build_book

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
PLANTED_AGE = 61.2345  # one person's, which only a row of their own could show


@pytest.fixture(scope="module")
def book(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    people = pd.concat(
        pd.read_csv(path).assign(site=path.stem) for path in sorted(simulated.parent.glob("*.csv"))
    ).rename(columns={"participant_id": "name"})
    people["participant_id"] = pd.factorize(people.name)[0] + 1
    people.loc[people.participant_id == 2, "age"] = PLANTED_AGE
    people.to_csv(folder / "people.csv", index=False)
    scans = f"{simulated.parent}/{{site}}/{{name}}_{{session_id}}"
    study = {
        "models": ["resnet_mri", "svm"],
        "split": {"test": 0.5, "validation": 0},
        "network": {"voxel_mm": 8},
        "training": {"epochs": 20},
        "bootstrap": 100,
        "explainers": {"methods": ["grad_cam"], "people": 2},
        "controls": {"untrained": 1, "seeds": 1, "shuffled": False, "nulls": 99, "planted": 0},
        "cohorts": {"50% <b>_&": {"table": "people.csv", "fastsurfer": scans}},
    }
    (folder / "study.yml").write_text(yaml.safe_dump(study))
    return build_book(open_run(folder / "study.yml", folder / "out")).parent


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    """Any error, warning or request beyond the folder fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True)
    tab, faults = context.new_page(), []
    tab.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    yield tab
    context.close()
    assert faults == []


def each(tab, selector, value):
    return tab.eval_on_selector_all(selector, f"all => all.map(e => {value})")


def test_every_page_is_whole_and_every_link_leads_somewhere(book, tab):
    links, targets = set(), set()
    for path in book.glob("*.html"):
        tab.goto(path.as_uri())
        links |= {link for link in each(tab, "a[href]", "e.href") if link.startswith("file:")}
        targets |= {f"{path.as_uri()}#{name}" for name in each(tab, "[id]", "e.id")}
        assert 0 not in each(tab, "article img", "e.naturalWidth")
        sections = each(tab, "article section", "e.innerText.replace(/Show code|#/g, '').trim()")
        assert all("\n" in text for text in sections), path
        assert not [word for word in ("Warning", "it/s", "nan ") if word in "".join(sections)]
        tab.set_viewport_size({"width": 375, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375, path
        tab.set_viewport_size({"width": 1366, "height": 768})
    files = {Path(unquote(urlparse(link).path)) for link in links}
    assert {*book.glob("downloads/*")} < files and [f for f in files if not f.is_file()] == []
    assert [link for link in links if urldefrag(link).fragment and link not in targets] == []


def test_every_table_and_figure_has_its_downloads(book, tab):
    for path in book.glob("*.html"):
        tab.goto(path.as_uri())
        kinds = each(tab, ".adlib-downloads a", "e.textContent")
        tables, figures = (tab.locator(f"article {tag}").count() for tag in ("table", "img"))
        if path.stem != "genindex":
            assert [kinds.count(k) for k in ("CSV", "LaTeX")] == [tables] * 2
            assert [kinds.count(k) for k in ("PDF", "PNG")] == [figures] * 2
    assert all(path.read_bytes().startswith(b"%PDF") for path in book.glob("downloads/*.pdf"))
    assert {round(PIL.Image.open(p).info["dpi"][0]) for p in book.glob("downloads/*.png")} == {300}
    assert all("source" in pd.read_csv(path) for path in book.glob("downloads/*.csv"))

    tab.goto((book / "classification.html").as_uri())
    with tab.expect_download() as download:
        tab.get_by_role("link", name="CSV").first.click()
    found = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    expected = pd.read_csv(book.parent / "tables/table1.csv")
    np.testing.assert_allclose(found.AUROC, expected.auroc, atol=0.0051)


def test_the_first_screen_holds_the_answers_and_the_figure(book, tab):
    tab.goto((book / "index.html").as_uri())
    for part in (tab.get_by_text("AUROC was").first, tab.locator("article img")):
        expect(part).to_be_in_viewport(ratio=1)


def test_the_viewer_names_the_region_under_the_cursor(book, tab):
    tab.goto((book / "group_maps.html").as_uri())
    tab.wait_for_selector(".adlib-viewer[data-state=ready]")
    reading, coronal = (
        tab.locator(".adlib-viewer output"),
        tab.locator(".adlib-viewer canvas").nth(1),
    )
    expect(reading).to_contain_text("Left hippocampus")
    value = float(reading.inner_text().split(": ")[1].split(",")[0].replace("−", "-"))
    t = nib.load(book.parent / "maps/atrophy_t.nii.gz").get_fdata()
    assert value == pytest.approx(t[32, 55, 27], abs=np.abs(t).max() / 100)  # (-26, -16, -18) mm

    size = coronal.bounding_box()
    mirrored = {"x": size["width"] * 0.68, "y": size["height"] * 0.655}
    coronal.hover(position=mirrored)
    expect(reading).to_contain_text("Right hippocampus")
    coronal.click(position=mirrored)
    tab.mouse.move(0, 0)
    expect(reading).to_contain_text("Right hippocampus")

    pictures = {coronal.screenshot()}
    tab.locator(".adlib-viewer select").select_option(index=2)
    pictures.add(coronal.screenshot())
    tab.get_by_label("Opacity").fill("0")
    pictures.add(coronal.screenshot())
    tab.get_by_label("Coronal position").fill("0")
    expect(reading).to_contain_text("Outside the brain")
    assert len(pictures) == 3


def test_formulas_and_search_need_no_network(book, tab):
    tab.goto((book / "focus.html").as_uri())
    expect(tab.locator("math[display=block] mfrac")).to_be_visible()
    tab.goto((book / "search.html").as_uri() + "?q=occlusion")
    expect(tab.locator("#search-results a[href^=explainers]").first).to_be_visible()


def test_nobodys_own_row_is_published(book):
    planted = [str(PLANTED_AGE), "SimA0002", "61.23"]
    predictions = pd.read_csv(book.parent / "private/predictions.csv")
    planted += [f"{p:.7f}"[:-1] for p in predictions.probability if 0.01 < p < 0.99]
    texts = {p: p.read_bytes() for p in book.rglob("*.*") if p.suffix not in (".pdf", ".png")}
    texts = {path: text for path, text in texts.items() if "_static" not in path.parts}
    assert [(path, s) for path, text in texts.items() for s in planted if s.encode() in text] == []


def test_the_search_index_fuses_no_cells_into_what_could_be_an_identifier(book):
    assert not re.findall(r'"(?:cn|ad)\d+"', (book / "searchindex.js").read_text())
