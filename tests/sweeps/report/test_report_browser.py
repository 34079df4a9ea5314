"""Reports in Chromium: offline, and in a frame as strict and as narrow as that of MLflow's artifact viewer."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from report_envs import MARKUP
from report_support import DOORS
from running import SMALL_SWEEP, sweep, train

from reinforce.config.schema import spell
from sweeps.report import write_comparison, write_report

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    """Opens a report once all its charts are drawn. Any complaint or request fails the test."""
    page, trouble = browser.new_page(offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or trouble.append(request.url))

    def opened(path):
        page.set_content('<iframe sandbox="allow-scripts" width="780" height="700"></iframe>')
        page.eval_on_selector("iframe", "(frame, html) => frame.srcdoc = html", Path(path).read_text())
        frame = page.frame_locator("iframe")
        charts = Path(path).read_text().count("<figure ")
        expect(frame.locator("figure:has(.trace)")).to_have_count(charts, timeout=60_000)
        assert frame.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
        return frame

    yield opened
    page.close()
    assert not trouble


def test_a_sweep_is_drawn_and_its_table_sorts(show):
    results = sweep(*SMALL_SWEEP)
    frame = show(write_report(results.store))
    expect(frame.locator("figure").first.locator(".scatterlayer .point")).to_have_count(12 + 1)
    assert frame.locator("img").evaluate("image => image.naturalWidth") > 0

    def sorted_by(name, column):
        frame.get_by_role("button", name=name).click()
        return frame.locator(f"td:nth-child({column})").all_inner_texts()

    assert sorted_by("trial", 1) == [str(number) for number in range(12)]
    assert sorted_by("trial", 1) == [str(number) for number in reversed(range(12))]
    for descending in (False, True):
        raced = sorted_by("race1", 5)
        assert raced[3:] == [""] * 9 and raced[:3] == sorted(raced[:3], key=float, reverse=descending)


def test_markup_in_a_label_is_shown_as_it_was_typed(show):
    results = train(*DOORS, *SMALL_SWEEP[3:], f"env.kwargs.label={spell(MARKUP)},plain")
    frame = show(write_report(results.store))
    assert spell(MARKUP) in frame.locator(".xtick").all_text_contents()
    assert spell(MARKUP) in frame.locator("td").all_text_contents()
    expect(frame.locator("b, [onerror]")).to_have_count(0)


def test_a_comparison_is_drawn(show):
    sides = [train("episodes=20", "seeds=3", f"gamma={gamma}", f"name=g{gamma}") for gamma in (0.5, 0.99)]
    frame = show(write_comparison([side.store for side in sides])["report"])
    assert frame.locator(".legendtext").all_text_contents() == ["g0.5", "g0.99"]
