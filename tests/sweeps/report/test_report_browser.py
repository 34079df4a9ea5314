"""Reports in Chromium: offline, and in a frame as strict and as narrow as that of MLflow's artifact viewer."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from report_envs import MARKUP
from report_support import DOORS
from running import SMALL_SWEEP, sweep, train

from reinforce.config.schema import spell
from sweeps.cli import main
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
    results = sweep(*SMALL_SWEEP, "sweep.explain_runs=0")
    frame = show(write_report(results.store))
    trials = frame.locator("section", has_text="Trials against").locator("figure").first
    expect(trials.locator(".scatterlayer .point")).to_have_count(12 + 1)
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


@pytest.fixture
def explained():
    return write_report(sweep("episodes=60", "sweep.runs=30", "sweep.explain_runs=120", "name=a").store)


def test_charts_save_from_the_page_and_by_a_command(browser, explained):
    page = browser.new_page(offline=True, color_scheme="dark")
    page.goto(explained.as_uri())
    for kind, mark in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as saving:
            page.get_by_role("button", name=kind).first.click()
        assert saving.value.suggested_filename == f"gamma-profile.{kind.lower()}"
        assert saving.value.path().read_bytes().startswith(mark)

    assert main(["report", "a", "charts=svg,png"]) == 0
    folder, charts = explained.with_name("charts"), page.locator("figure").count()
    assert len(list(folder.glob("*.png"))) == len(list(folder.glob("*.svg"))) == charts
    assert "worse than the winner" in (folder / "gamma-profile.svg").read_text()


def test_on_a_phone_a_swipe_over_a_chart_scrolls_and_dark_mode_is_followed(browser, explained):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
    page = browser.new_page(color_scheme="dark", **phone)
    page.goto(explained.as_uri())
    chart = page.locator("figure").first
    expect(chart.locator(".main-svg").first).to_have_css("background-color", "rgb(18, 22, 28)")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    before, session = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, y in (("touchStart", 400), *(("touchMove", y) for y in range(380, 200, -20))):
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"() => scrollY > {before + 100}")

    page.emulate_media(color_scheme="light")
    expect(chart.locator(".main-svg").first).to_have_css("background-color", "rgb(255, 255, 255)")
