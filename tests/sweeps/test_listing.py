"""Tags, notes and `reinforce list`."""

import json
from pathlib import Path

import pytest
from mlflow_support import TINY_SWEEP
from running import command, sweep, train

import sweeps
from reinforce.errors import InputError

ODD_TEXT = "1.10, (a) [b] ${oc.env:HOME} 'c' é=\x1b[31m"


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("past"))
        train("name=a", "episodes=5", "gamma=myopic", "tags.paper=fig3", "tags.v=1.10")
        train("name=b", "episodes=5", "env=acrobot", "lr=1e-3", "seeds=2", "policy.hidden=[8,8]", "note=try small")
        sweep("name=c", *TINY_SWEEP, "tags.paper=fig4")
        sweep("name=d", *TINY_SWEEP).store.reopen()
        train("name=e", "trainer=own_trainers:hill", "params.x=0.5")
    return folder


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ("", "edcba"),
        ("env=CartPole-v1", "dca"),
        ("env=cartpole kind=sweep", "dc"),
        ("env=acrobot,pendulum", "b"),
        ("lr=0.001", "b"),
        ("lr=5e-5", "dc"),
        ("lr=interval(0.0001,0.002)", "b"),
        ("gamma=myopic", "a"),
        ("gamma=0.99", "b"),
        ("policy.hidden=[8,8]", "b"),
        ("algorithm=ppo", ""),
        ("normalize_advantages=true seeds=2", "b"),
        ("params.x=0.5", "e"),
        ("state=stopped", "d"),
        ("tags.paper=fig3,fig4", "ca"),
        ("tags.paper=*", "ca"),
        ("tags.v=1.1", ""),
        ("note=*small*", "b"),
        ("name=a,e", "ea"),
        ("env=Cart* tags.paper=null", "d"),
        ("objective=final tags.paper=f*", "ca"),
    ],
)
def test_filters(past, monkeypatch, filters, names):
    monkeypatch.chdir(past)
    assert "".join(sweeps.list_results(*filters.split()).name) == names


def test_the_command_the_frame_and_the_results_agree(past, monkeypatch):
    monkeypatch.chdir(past)
    (listed,) = json.loads(command("list", "tags.paper=fig4", "--json").stdout)["results"]
    best = sweeps.load("c").best
    expected = {"name": "c", "kind": "sweep", "env": "CartPole-v1", "state": "finished", "score": best["score"]}
    assert (expected | {"tags": {"paper": "fig4"}}).items() <= listed.items()
    (row,) = sweeps.list_results(tags={"paper": "fig4"}).to_dict("records")
    assert (expected | best["params"] | {"tags.paper": "fig4"}).items() <= row.items()
    assert [line.split()[0] for line in command("list").stdout.splitlines()] == ["name", *"edcba"]


@pytest.mark.parametrize(
    ("word", "said"), [("gama=1", "gamma"), ("state=done", "finished"), ("a", "takes filters"), ("lr=abc", "number")]
)
def test_a_mistaken_filter_is_refused(word, said):
    with pytest.raises(InputError, match=said):
        sweeps.list_results(word)


@pytest.mark.parametrize("file", ["verdict.json", "manifest.json"])
def test_a_damaged_result_is_named_and_the_rest_listed(file, caplog):
    for name in "ab":
        train(f"name={name}", "episodes=1")
    Path("outputs/a", file).write_text("{")
    assert list(sweeps.list_results().name) == ["b"] and "a is left out" in caplog.text


def test_tags_and_notes_are_text_and_can_change_at_any_time():
    Path("mine.yaml").write_text("tags: {team: rl, run: 7}\nnote: from the file\n")
    results = train("mine.yaml", "name=a", "episodes=1", f"tags.odd={ODD_TEXT}", "tags.run=8")
    assert (results.tags, results.note) == ({"team": "rl", "run": "8", "odd": ODD_TEXT}, "from the file")
    assert "tags" not in results.verdict.best.command and "\x1b" not in command("list").stdout
    assert command("tag", "a", "tags.team=null", f"note={ODD_TEXT * 20}").returncode == 0
    sweeps.resume("a", "tags.late=yes")
    sweeps.tag("a", tags={"odd": None, "n": 3})
    assert (results.tags, results.note) == ({"run": "8", "late": "yes", "n": "3"}, ODD_TEXT * 20)
    for words in (["tags=[a,b]"], ["tags.a=" + "x" * 501], ["lr=1"], []):
        with pytest.raises(InputError, match="tag"):
            sweeps.tag("a", *words)


@pytest.mark.parametrize("manifest", [{"created": "2025-01-31T12:00:00"}, {"created": 1.0, "format": "parquet"}])
def test_the_folder_of_another_tool_is_passed_over(manifest):
    Path("outputs/other").mkdir(parents=True)
    Path("outputs/other/manifest.json").write_text(json.dumps(manifest))
    assert sweeps.list_results().empty
