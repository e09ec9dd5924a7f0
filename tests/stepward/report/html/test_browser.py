import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from stepward.report.html import write_report
from stepward.utils.files import write_json
from tests.stepward.report.html.folders import MARKUP, write_run, write_sweep
from tests.stepward.sweep.runs import sweep_rows

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TEXT = rf"{MARKUP} \(\text{{{MARKUP}}} + {'x + ' * 40}1\) {'unbroken' * 20}"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


def write_grid(folder, text):
    cells = {text: [60, 62, 61], "b": [100, 101, 99], "c": [80, 70, 90]}
    rows = sweep_rows(folder, cells, baseline=text)
    for row, weights in zip(rows, [(0, 0), (1, 0), (1, 1)], strict=True):
        row["settings"] = dict(zip(("reward.prm_weight", "reward.orm_weight"), weights, strict=True))
    write_json(folder / "sweep.json", rows)
    return folder


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    writers = {"run": write_run, "sweep": write_sweep, "grid": write_grid}
    return {name: write_report(write(tmp_path_factory.mktemp(name), TEXT)).as_uri() for name, write in writers.items()}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def verdicts(page):
    return page.locator("#solutions .verdict b:visible").all_inner_texts()


def test_each_filter_shows_its_own_solutions(page, reports):
    page.goto(reports["run"])
    assert sorted(verdicts(page)) == ["Right answer"] * 3 + ["Wrong answer"]
    for name, expected in {
        "Wrong 1": ["Wrong answer"],
        "False positives 1": ["Right answer"],
        "Majority wrong, PRM right 1": ["Wrong answer", "Right answer"],
        "PRM wrong, majority right 0": [],
    }.items():
        page.get_by_role("radio", name=name, exact=True).check()
        assert verdicts(page) == expected


def test_the_filters_work_by_keyboard_and_the_cards_without_colour(page, reports):
    page.goto(reports["run"])
    page.locator("#filter-all").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    cards = page.locator("#solutions .step:visible")
    assert cards.locator(".score").all_inner_texts() == ["✗ 0.12", "✓ 0.90", "✓ 0.88"]
    assert cards.evaluate_all("all => all.map(e => getComputedStyle(e).borderStyle)") == ["dashed", "solid", "solid"]
    above, below = (cards.first.locator("mfrac mn").nth(at).bounding_box() for at in (0, 1))
    assert above["y"] + above["height"] <= below["y"]


@pytest.mark.parametrize("kind", ["run", "sweep", "grid"])
def test_the_page_asks_for_nothing_and_runs_nothing(page, reports, kind):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(reports[kind])
    assert (requests, complaints) == ([reports[kind]], [])
    assert page.locator("script, img, .fault").count() == 0 and page.evaluate("window.ran") is None
    assert MARKUP in page.inner_text("main")
    assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")


@pytest.mark.parametrize("kind", ["run", "sweep", "grid"])
def test_a_narrow_window_does_not_scroll_sideways(page, reports, kind):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(reports[kind])
    page.locator("details").evaluate_all("all => all.forEach(e => e.open = true)")
    overflows = page.locator("html, .table:not(.scrolls)").evaluate_all(
        "all => all.map(e => e.scrollWidth - e.clientWidth)"
    )
    assert set(overflows) == {0}


def test_a_wide_tree_keeps_its_chosen_path_and_scrolls_within_its_card(page, reports):
    page.goto(reports["run"])
    tree = page.get_by_role("region", name="The tree of Monte Carlo tree search")
    assert tree.locator(".step").count() == 150 and "left out: 62 of them" in page.inner_text("#selection")
    path = tree.locator(".chosen > .step")
    assert path.locator("small").all_inner_texts()[-2:] == ["2 visits · value 0.20", "1 visit · value 0.20"]
    assert MARKUP in path.last.inner_text()
    boxes = [step.bounding_box() for step in path.all()]
    assert len(boxes) == 13 and all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))
    assert tree.evaluate("e => e.scrollWidth > e.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_grid_is_a_heat_map_and_the_curves_switch_to_time(page, reports):
    page.goto(reports["grid"])
    tiles = page.locator(".heat tbody td")
    assert [text.split()[0] for text in tiles.all_inner_texts()] == ["30.5%", "–", "50.0%", "40.0%"]
    assert len(set(tiles.evaluate_all("all => all.map(e => getComputedStyle(e).backgroundColor)"))) == 4
    for name, axis in {"Against time": "seconds of training", "Against episodes": "episodes"}.items():
        page.get_by_role("radio", name=name).check()
        charts = page.locator(".chart:visible").all_text_contents()
        assert len(charts) == 4 and all(axis in chart for chart in charts)


def test_the_plots_follow_the_dark_scheme(page, reports):
    page.goto(reports["sweep"])
    fills = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        fills.append(page.locator("svg text").first.evaluate("e => getComputedStyle(e).fill"))
    assert fills == ["rgb(89, 94, 102)", "rgb(169, 173, 181)"]
