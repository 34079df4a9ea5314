"""Opens the links that a real sweep prints, in Chromium, on the server that `reinforce ui` starts.

Set REINFORCE_SCREENSHOTS to a folder to keep a picture of each page.
"""

import json
import os
import re
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from mlflow_support import free_port
from playwright.sync_api import expect, sync_playwright
from running import command, start_command

from sweeps.store.folder import Store
from sweeps.tracking.ui import is_ready

pytestmark = pytest.mark.browser

TRIALS = 32
PATIENCE = 45_000  # milliseconds


class Site(NamedTuple):
    store: Store
    links: dict[str, str]
    address: str


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("project"), free_port()
    swept = command("sweep", "experiment=textbook", f"sweep.trials={TRIALS}", "workers=1", "name=demo", cwd=folder)
    assert swept.returncode == 0, swept.stderr
    address = f"http://127.0.0.1:{port}"
    printed = re.findall(r"(\w+) +http://127\.0\.0\.1:5000(\S+)", swept.stdout)
    links = {name: address + link for name, link in printed}
    server = start_command("ui", f"port={port}", cwd=folder)
    try:
        assert any(links["Charts"] in line for line in server.stdout), server.stderr.read()
        yield Site(Store(folder / "outputs" / "demo"), links, address)
    finally:
        server.send_signal(signal.SIGTERM)
        _, err = server.communicate(timeout=60)
    assert "Traceback" not in err and not is_ready(port)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])


@pytest.fixture
def page(browser, request):
    """As on a first visit."""
    context = browser.new_context(viewport={"width": 1900, "height": 1200})
    context.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    yield context.new_page()
    if folder := os.environ.get("REINFORCE_SCREENSHOTS"):
        context.pages[-1].screenshot(path=Path(folder, f"{request.node.name}.png"))
    context.close()


def test_the_table_is_sorted_under_the_verdict(site, page):
    page.goto(site.links["Table"])
    expect(page.get_by_text(site.store.verdict().headline).first).to_be_visible()
    expect(page.get_by_text(f"{TRIALS} matching runs")).to_be_visible()
    winner = site.store.verdict().best.trial
    ranked = sorted(site.store.trials("search"), key=lambda trial: (trial.number != winner, -trial.score))
    for row, trial in enumerate(ranked[:5]):
        cells = page.locator(f'.ag-row[row-index="{row}"] [col-id]')
        for text in (trial.label, f"{trial.params['gamma']:g}", f"{trial.score:g}"):
            expect(cells.get_by_text(text, exact=True).first).to_be_visible()


def test_the_charts_show_every_trial_and_the_winner(site, page):
    page.goto(site.links["Charts"])
    for title in ("gamma vs. score", "curve/return", "x/log10_lr vs. score", "Parallel Coordinates"):
        expect(page.get_by_role("heading", name=title).first).to_be_visible()
    plots = page.locator(".js-plotly-plot")
    expect(plots.nth(0).locator(".scatterlayer .point")).to_have_count(TRIALS)
    expect(plots.nth(0).locator('.scatterlayer .point[style*="fill: rgb(224, 40, 46)"]')).to_have_count(1)
    expect(plots.nth(0).locator(".scatterlayer .point").last).to_have_css("fill", "rgb(224, 40, 46)")  # so it is on top
    expect(plots.nth(1).locator(".scatterlayer .js-line")).to_have_count(2 * TRIALS)  # each smoothed, and as it is


def test_the_gamma_profile_is_a_chart_against_gamma(site, page):
    page.goto(site.links["Gamma"])
    plot = page.locator(".js-plotly-plot").first
    expect(plot.locator(".scatterlayer .js-line").first).to_be_attached()
    drawn = plot.evaluate("plot => plot.data.map(trace => [Array.from(trace.x), Array.from(trace.y)])")
    profile = site.store.verdict().leader.gamma_profile
    assert [[point.gamma for point in profile], pytest.approx([point.score for point in profile], rel=1e-5)] in drawn


def test_a_newcomer_gets_from_the_experiment_to_the_report(site, page):
    page.goto(site.address + re.search(r"/#/experiments/\d+", site.links["Table"])[0])
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Report", exact=True).first.click()
    assert opened.value.url == site.links["Report"]
    report = opened.value.frame_locator("iframe")
    expect(report.get_by_text(dict(site.store.verdict().lines)["Score"]).first).to_be_visible()
    expect(report.locator(".js-plotly-plot .main-svg").first).to_be_visible()


def test_three_trainings_are_told_apart_by_their_labels(site, page):
    folder = site.store.folder.parents[1]
    for words in (["name=first try"], ["name=second try"], ["baseline=mean"]):
        link = json.loads(command("train", "report=false", "--json", *words, cwd=folder).stdout)["links"]["Charts"]
    assert link.startswith(site.address)
    page.goto(link)
    for label in ("first try", "second try", "train baseline=mean γ=0.99 lr=0.004"):
        expect(page.get_by_text(label, exact=True).first).to_be_visible()
    expect(page.locator(".js-plotly-plot").first.locator(".scatterlayer .js-line")).to_have_count(2 * 3)


def test_a_curve_grows_under_the_link_that_a_running_training_prints(site, page):
    folder = site.store.folder.parents[1]
    process = start_command("train", "env=paced_env:Paced", "episodes=1000000", "name=slow", cwd=folder)
    try:
        page.goto(next(line for line in process.stderr if line.startswith("Charts: ")).split()[1])
        expect(page.get_by_text("slow", exact=True).first).to_be_visible(timeout=2 * PATIENCE)
        points = "Math.max(0, ...(document.querySelector('.js-plotly-plot')?.data ?? []).map(trace => trace.x.length))"
        first = page.wait_for_function(points, timeout=2 * PATIENCE).json_value()
        page.wait_for_function(f"{points} > {first}", timeout=2 * PATIENCE)
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
