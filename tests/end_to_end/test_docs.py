"""The manual's commands and code run as written, on small budgets."""

import re
import shlex
import sys

import pytest
from own_code import forget
from running import NO_VIEWS, TESTS

import sweeps.config.builder
from sweeps.cli import main

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = [
    *NO_VIEWS,
    "workers=1",
    "sweep.runs=3",
    "sweep.trials=null",
    "sweep.seeds=1",
    "sweep.finalists=0",
    "sweep.confirm_seeds=2",
]


@pytest.fixture
def small_budgets(project, monkeypatch):
    make_plan = sweeps.config.builder.make_plan

    def make_small_plan(kind, words, config_dir=None):
        if make_plan(kind, words, config_dir).has_own_trainer:  # and it is valid as written
            return make_plan(kind, [*words, *SMALL], config_dir)
        budget = "steps=200" if any(word.startswith("steps=") for word in words) else "episodes=2"
        return make_plan(kind, [*words, *SMALL, "sweep.evaluation_episodes=1", budget], config_dir)

    monkeypatch.setattr("sweeps.config.builder.make_plan", make_small_plan)
    monkeypatch.setattr("sweeps.api.make_plan", make_small_plan)
    monkeypatch.setattr("sweeps.analysis.best_runs._EPISODES", 2)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    forget(project)  # other tests give their modules the same names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, project, small_budgets):
    """A block whose first line is a comment with a file name is that file. `console` and `py` blocks are not run."""
    namespace = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if file := re.match(r"# ([\w/]+\.(?:py|yaml))\n", code):
            (project / file[1]).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if re.match(r"(reinforce|make) (train|sweep|resume|list|tag|evaluate|report|sync)", line):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
