"""`script=...`."""

import json
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest
from running import NO_VIEWS, SMALL_SWEEP, answer, interrupt_after, start_command, sweep, train, wait_until

import sweeps
from reinforce.errors import InputError, ReinforceError
from sweeps.trainers.output_log import MOST_BYTES

# Not Python, and with a top at x=0.3.
AWK = "awk -v seed={seed} -v x={x} -v sign={sign} 'BEGIN { print \"score=\" sign * (seed % 7 / 1e4 - (x - 0.3)^2) }'"


def python(source, *arguments):
    Path("job.py").write_text(source)
    return "script=" + " ".join([shlex.quote(sys.executable), "-S", "job.py", *arguments])


@pytest.mark.parametrize(("sign", "direction"), [(1, "maximize"), (-1, "minimize")])
def test_it_finds_a_known_optimum(sign, direction):
    job = ("params.x=interval(-1,1)", f"params.sign={sign}", f"sweep.direction={direction}")
    results = sweep(f"script={AWK}", *job, "sweep.seeds=1", "sweep.race_seeds=1", "sweep.confirm_seeds=3")
    assert results.best["params"]["params.x"] == pytest.approx(0.3, abs=0.04)
    assert train(*shlex.split(results.records[-1].command)[2:]).records[0].scores == results.records[-1].scores


def test_an_interrupted_sweep_resumes_but_a_strangers_needs_trust(monkeypatch):
    job = (f"script={AWK}", "params.x=interval(-1,1)", "params.sign=1", *SMALL_SWEEP[1:])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(7, patch)
        sweep(*job, "name=cut")
    assert answer(sweeps.resume("cut")) == answer(sweep(*job))
    manifest = Path("outputs/cut/manifest.json")
    manifest.write_text(manifest.read_text().replace("awk -v", "touch owned awk -v"))
    with pytest.raises(InputError, match="trust=true"):
        sweeps.resume("cut")


def test_values_arrive_as_single_arguments(project):
    script = python("import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]])); print('score=1')")
    text = "a b; touch owned $(id) {seed} 'c'"
    values = {"text": text, "flag": True, "widths": [8, 8], "opt": {"lr": 1e-5}}
    script += " {text} --flag={flag} {widths} {opt.lr} {{seed}} {folder}"
    results = sweeps.train(script, *NO_VIEWS, params=values)
    received = json.loads((results.best_run_folder / "output.log").read_text().splitlines()[0])
    assert received == [str(project), text, "--flag=true", "[8, 8]", "1e-05", "{seed}", str(results.best_run_folder)]


@pytest.mark.parametrize(
    ("printed", "scores"),
    [
        ("score=1\nstep 2 score=-2.5e-1, loss=3\nbest_score=9 f1-score=9\nDone: score = 4.", [1, -0.25, 4]),
        ("\x1b[32mscore=\x1b[1m7\x1b[0m\r50%\rscore=nan\nscore=.5", [7, 0.5]),
    ],
)
def test_each_match_is_a_point(printed, scores):
    results = train(python(f"import sys; sys.stderr.write({printed!r})"))
    assert results.to_json()["runs"][0]["scores"] == scores and results.best["score"] == scores[-1]


def test_the_score_may_look_otherwise():
    assert train(python("print('mean return: [12.5] +- 3')"), r"script_score=return: (\S+)").best["score"] == 12.5


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("print('reward=3')", "printed no score(.|\n)*reward=3"),
        ("print('score=1,234.5')", "no plain number"),
        ("print('score=3/10')", "no plain number"),
        ("print('score=1'); print('score=NaN')", "NaN as its final score"),
        ("print('score=1'); raise KeyError('oops')", "status 1(.|\n)*KeyError: 'oops'"),
    ],
)
def test_a_script_that_gives_no_score_is_told_so(source, said):
    with pytest.raises(ReinforceError, match=said):
        train(python(source))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["script=no-such-program"], "no program"),
        (["script=echo 1 | tee log"], "without a shell"),
        (["script=A=1 echo"], "env A=1"),
        (["script=echo {lr}"], "params.lr is not given"),
        (["script=echo {seed}", "params.lr=1,2"], "no effect"),
        (["script=echo 'open"], "cannot be split"),
        (["script=echo ${oc.env:HOME}"], "params.NAME"),
        (["script=echo", "script_score=score"], "one group"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(words, said, project):
    with pytest.raises(InputError, match=said):
        train(*words)
    assert not (project / "outputs").exists()


def test_output_is_kept_up_to_the_limit_and_without_secrets(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    source = "import sys\nprint('first', sys.argv[1])\nfor _ in range(30_000): print('x' * 99)\nprint('score=3')"
    results = train(python(source, "{token}"), "params.token=${oc.env:TOKEN}")
    kept = (results.best_run_folder / "output.log").read_text()
    assert kept.startswith("first ${oc.env:TOKEN}\n") and kept.endswith("score=3\n") and "left out" in kept
    assert 0.99 * MOST_BYTES < len(kept) <= MOST_BYTES
    assert not [path for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL, None])
def test_its_children_end_with_it(stop):
    wait = "child.wait()" if stop else "print('score=1')"
    source = (
        f"import subprocess\nchild = subprocess.Popen(['sleep', '99'])\nopen('pid', 'w').write(str(child.pid))\n{wait}"
    )
    process = start_command("train", python(source), *NO_VIEWS)
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
    if stop:
        process.send_signal(stop)
    process.communicate(timeout=60)
    children = [child for child in psutil.process_iter(["status"]) if child.pid == int(Path("pid").read_text())]
    psutil.wait_procs(children, timeout=2)
    assert not [child for child in children if child.is_running() and child.status() != "zombie"]


def test_an_edit_of_its_main_block_or_of_what_it_imports_is_refused():
    Path("helper.py").write_text("PAY = 1")
    job = (python("if __name__ == '__main__':\n    import helper\n    print('score=1')"), "name=a")
    train(*job)
    Path("helper.py").write_text("PAY = 2")
    with pytest.raises(InputError, match=r"has changed: helper\.py"):
        train(*job)
    Path("helper.py").write_text("PAY = 1  # as it was")
    Path("job.py").write_text(Path("job.py").read_text().replace("score=1", "score=2"))
    with pytest.raises(InputError, match=r"has changed: job\.py"):
        train(*job)


def test_an_edit_behind_a_shell_script_is_refused():
    Path("bin").mkdir()
    Path("bin/run.sh").write_text('sh "$(dirname "$0")/inner.sh"')
    Path("bin/inner.sh").write_text("echo score=1")
    train("script=sh bin/run.sh", "name=a")
    Path("bin/inner.sh").write_text("echo score=2")
    with pytest.raises(InputError, match=r"has changed: bin/inner\.sh"):
        train("script=sh bin/run.sh", "name=a")
