"""The Makefile's first step, and the pins on other platforms."""

import shutil
import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from running import TESTS


def make(*words):
    return subprocess.run(["make", "install", "PIP=-c pass", *words], capture_output=True, text=True)


def test_make_names_the_python_it_needs_and_replaces_a_venv_that_is_too_old(project):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(TESTS.parent / name, project)
    old = project / ".venv/bin/python"
    old.parent.mkdir(parents=True)
    old.write_text("#!/bin/sh\nexit 1\n")  # it fails the check of its version
    old.chmod(0o755)
    refused = make(f"PYTHON={old}")
    assert refused.returncode and "needs Python 3.11 or later" in refused.stderr
    assert make(f"PYTHON={sys.executable}").returncode == 0
    assert subprocess.run([old, "-c", "import pip"]).returncode == 0


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "pins"),
    [
        ("linux", "x86_64", "#22-Ubuntu SMP", {"box2d==2.3.10", "torch==2.13.0"}),
        ("linux", "aarch64", "#1 SMP", {"box2d-py==2.3.8", "torch==2.13.0"}),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0: Mon", {"box2d==2.3.10", "torch==2.11.0"}),
        ("darwin", "arm64", "Darwin Kernel Version 23.1.0: Mon", {"box2d==2.3.10", "torch==2.13.0"}),
    ],
)
def test_each_platform_gets_pins_that_it_can_install(system, machine, kernel, pins):
    lines = (TESTS.parent / "constraints.txt").read_text().splitlines()
    marked = [Requirement(line) for line in lines if ";" in line and not line.startswith("#")]
    platform = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel}
    assert {f"{pin.name}{pin.specifier}" for pin in marked if pin.marker.evaluate(platform)} == pins
