"""The real command when its terminal, or the reader of its output, goes away."""

import os
import pty
import signal
from pathlib import Path

import pytest
from running import NO_VIEWS, SMALL_SWEEP, start_command, wait_until

from sweeps.store.folder import Store

STORE = "outputs/s"


def start_and_wait_at_the_gate(**options):
    process = start_command(
        "sweep", *SMALL_SWEEP, *NO_VIEWS, "env=gated_env:Gated-v0", "name=s", "workers=1", **options
    )
    wait_until(Store(STORE).keys, process)
    return process


@pytest.mark.parametrize(("inherited", "status"), [(signal.SIG_DFL, 130), (signal.SIG_IGN, 0)], ids=["plain", "nohup"])
def test_sighup_saves_and_stops_except_under_nohup(inherited, status):
    process = start_and_wait_at_the_gate(preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited))
    process.send_signal(signal.SIGHUP)
    Path("open").touch()
    _, said = process.communicate(timeout=120)
    assert process.returncode == status
    assert ("reinforce resume s" in said) == (status == 130)


@pytest.mark.parametrize("connect", [os.pipe, pty.openpty], ids=["pipe", "terminal"])
def test_a_sweep_finishes_when_its_reader_has_gone(connect):
    reader, writer = connect()
    process = start_and_wait_at_the_gate(stdout=writer, stderr=writer)
    os.close(writer)
    os.close(reader)
    Path("open").touch()
    assert process.wait(timeout=120) == 0 and Store(STORE).is_finished()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_is_lost_to_a_full_disk_still_fails():
    with Path("/dev/full").open("w") as full:
        process = start_command("--version", stdout=full)
    _, said = process.communicate(timeout=120)
    assert process.returncode != 0 and "No space left" in said
