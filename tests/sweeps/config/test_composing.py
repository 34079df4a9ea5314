"""Config files compose as Hydra composes them, however they were saved."""

import shlex

import pytest
import yaml

from reinforce.errors import InputError
from sweeps.cli import main
from sweeps.config.builder import make_plan
from sweeps.config.presets import SHIPPED
from sweeps.config.space import Choice, Interval


@pytest.fixture
def write(project):
    def write_file(name, text):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write_file


def flat(*words, config_dir=None):
    return make_plan("train", words, config_dir).arms[0].settings({}).flat


@pytest.mark.parametrize(
    "choosing",
    [
        "defaults: [{env: acrobot}, {algorithm: dpg}, _self_]",
        "defaults: [{override /env: acrobot}, {override /algorithm: dpg}]",
        "defaults: [config, {override env: acrobot}, {override algorithm: dpg}, _self_]",
        "env: acrobot\nalgorithm: dpg",
        "env: {id: Acrobot-v1, max_steps: 9}\nalgorithm: dpg",
    ],
)
def test_the_command_line_replaces_what_a_file_chooses(choosing, write):
    file = write("mine.yaml", f"{choosing}\nlr: 0.002")
    assert (flat(file)["env.id"], flat(file)["algorithm"], flat(file)["lr"]) == ("Acrobot-v1", "ddpg", 0.002)
    assert flat(file, "env=pendulum", "algorithm=reinforce") == flat("env=pendulum", "lr=0.002")


def test_a_file_may_include_the_shipped_config(write):
    for name in ("mine.yaml", "config.yaml"):
        file = write(name, "defaults: [config, _self_]\nclip_norm: 2")
        assert flat(file, "env=acrobot") == flat("env=acrobot", "clip_norm=2")


def test_a_files_budget_replaces_that_of_its_defaults(write):
    file = write("mine.yaml", "defaults: [{env: acrobot}, _self_]\nepisodes: 50")
    assert flat(file) == flat("env=acrobot", "episodes=50")


def test_self_takes_its_place_in_the_defaults_list(write):
    assert flat(write("mine.yaml", "defaults: [_self_, {env: acrobot}]\nlr: 0.5"))["lr"] == 0.01


def test_a_listed_preset_brings_its_own_choices(write):
    assert flat(write("mine.yaml", "defaults: [{env: poker}]")) == flat("env=poker")


def test_a_file_that_names_no_environment_keeps_its_arguments(write):
    assert flat(write("mine.yaml", "env: {kwargs: {g: 5}}"), "env=Pendulum-v1")["env.kwargs"] == {"g": 5}


def test_an_id_inherits_nothing_from_an_experiments_environment(write, project):
    write("conf/experiment/mine.yaml", "# @package _global_\ndefaults: [override /env: cartpole]\nenv: {max_steps: 9}")
    assert flat("experiment=mine", config_dir=project / "conf")["env.max_steps"] == 9
    assert flat("experiment=mine", "env=Acrobot-v1", config_dir=project / "conf")["env.max_steps"] is None


def test_a_config_in_the_users_folder_changes_only_its_keys(write, project):
    write("conf/config.yaml", "lr: 0.02")
    assert flat(config_dir=project / "conf") == flat("lr=0.02")
    assert flat("experiment=textbook", config_dir=project / "conf") == flat("experiment=textbook")


@pytest.mark.parametrize("typed", ["", "env=frozenlake", "experiment=corridor policy=mlp", "env=tetris algorithm=ppo"])
def test_a_copy_of_the_shipped_config_changes_nothing(typed, write, project):
    write("conf/config.yaml", (SHIPPED / "config.yaml").read_text())
    assert flat(*typed.split(), config_dir=project / "conf") == flat(*typed.split())


def test_a_group_of_the_users_own(write, project):
    write("conf/config.yaml", "defaults: [{size: small}, _self_]")
    write("conf/size/small.yaml", "# @package _global_\npolicy: {hidden: [4]}\nclip_norm: 1")
    write("conf/size/large.yml", "\ufeff# @package _global_\r\npolicy: {hidden: [99]}")
    assert flat(config_dir=project / "conf") == flat("policy.hidden=[4]", "clip_norm=1")
    assert flat("size=large", config_dir=project / "conf") == flat("policy.hidden=[99]")


def test_hidden_layers_do_not_inherit_zero_weights():
    mlp = flat("experiment=corridor", "policy=mlp")
    assert (mlp["policy.init"], mlp["policy.bias"]) == ("uniform", [])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("x.yml", "lr: 0.1", "lr=0.1"),
        ("X.YAML", "LR: 0.1\nBaseline: Mean", "lr=0.1 baseline=mean"),
        (
            "x.yaml",
            'gamma: "0.97"\nsteps: 100k\nnormalize_advantages: "False"',
            "gamma=0.97 steps=1e5 normalize_advantages=false",
        ),
        ("x.yaml", "baseline: None\nenv.max_steps: None", "baseline=none env.max_steps=null"),
        ("x.yaml", "baseline:\n  # name: mean\ngamma: Myopic", "gamma=0.5"),
        ("x.yaml", "---\nlr: 0.1\nhydra:\nenv:\n  wrappers:\n  kwargs:\n---\n", "lr=0.1"),
        ("x.yaml", "---\n# nothing yet\n", ""),
    ],
)
def test_a_file_means_what_its_overrides_mean(name, text, words, write):
    assert flat(write(name, text)) == flat(*words.split())


@pytest.mark.parametrize(
    ("loose", "exact"),
    [
        ("baseline=None", "baseline=none"),
        ("algorithm=PPO", "algorithm=ppo"),
        ("env=cartpole-v1", "env=CartPole-v1"),
        ("env=ACROBOT", "env=acrobot"),
        ("policy.activation=Tanh", "policy.activation=tanh"),
        ("steps=100k", "steps=100000"),
        ("steps=1.1M", "steps=1100000"),
        ("~lr", "lr=0.003"),
    ],
)
def test_an_override_in_another_spelling(loose, exact):
    assert flat(loose) == flat(exact)


def test_a_tilde_removes_an_entry_or_an_experiment(write):
    file = write("mine.yaml", "experiment: textbook\nenv: {kwargs: {a: 1, b: 2}}")
    assert flat(file, "~env.kwargs.a", "~experiment") == flat("env.kwargs.b=2")


SWEEPER = "defaults:\n  - override hydra/sweeper: optuna\n  - _self_\nhydra:\n  sweeper:\n    "


def test_a_sweepers_params_are_the_space(write):
    file = write("mine.yaml", SWEEPER + "{direction: maximize, n_trials: 4, params: {gamma: 'interval(0.9,0.99)'}}")
    plan = make_plan("sweep", [file])
    assert (plan.arms[0].space, plan.options.sweep.trials) == ({"gamma": Interval(0.9, 0.99, "horizon")}, 4)


def test_listed_params_are_a_grid_whose_trials_can_be_trained_again(write):
    file = write("mine.yaml", "hydra: {mode: MULTIRUN, sweeper: {params: {gamma: '0.9,0.95', +baseline: 'none,mean'}}}")
    for kind in ("train", "sweep"):
        assert make_plan(kind, [file]).arms[0].space == {
            "gamma": Choice((0.9, 0.95)),
            "baseline": Choice(("none", "mean")),
        }
    assert make_plan("train", [file, "gamma=0.9", "baseline=mean"]).kind == "train"


def test_train_searches_a_sweepers_params_only_in_a_multirun(write, capsys):
    file = write("mine.yaml", "hydra.sweeper.params: {lr: '0.1,0.2'}")
    assert main(["train", file, "--cfg", "job"]) == 0
    printed = capsys.readouterr()
    assert "leaves lr unsearched" in printed.err and "space" not in printed.out
    assert main(["train", "-m", file, "--cfg", "job"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["sweep"]["space"]["lr"] == "0.1,0.2"


def test_no_key_of_hydras_is_dropped_in_silence(write, caplog):
    make_plan("sweep", [write("mine.yaml", "hydra: {run: {dir: x}, verbose: true}"), "hydra/launcher=joblib"])
    assert [message.partition(" ")[0] for message in caplog.messages] == [
        "hydra.run.dir",
        "hydra.verbose",
        "hydra/launcher",
    ]
    assert "name=NAME" in caplog.messages[0] and "workers=N" in caplog.messages[2]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("env: &a {kwargs: *a}", "alias to itself"),
        ("env.kwargs.a: " + "[" * 300 + "]" * 300, "limit of 32 levels"),
        ("env.kwargs.a: " + "{a: " * 600 + "}" * 600, "limit of 32 levels"),
        (BOMB, "over 100,000 values"),
        ("defaults: [mine]", "includes its own file"),
        ("defaults: [absent]", "In 'mine.yaml': Could not load 'absent'"),
        ("defaults: [{baseline: meen}]", r"Did you mean mean\?"),
        ("lr: 1\n---\nlr: 2", "2 YAML documents"),
        ("gamma:\nsweep.space.gamma: null", "gamma must be a number"),
        ("env.kwargs.a: {_items_: 3}", "_items_ a list of"),
        ("- lr", "must map keys to values"),
        ("env.kwargs.a: ???", "a value that you must give"),
        (SWEEPER + "direction: minimize", "can only maximize"),
        (SWEEPER + "search_space: {lr: {type: float}}", "hydra.sweeper.params"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_cannot_be_honoured_is_refused(text, said, write):
    with pytest.raises(InputError, match=said):
        make_plan("sweep", [write("mine.yaml", text)])


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("steps=10,500", "Did you mean steps=10500?"),
        ("episodes=12,500", "Did you mean episodes=12500?"),
        ("clip_range=0.1", "Did you mean algorithm.clip?"),
        ("n_steps=8", "Did you mean algorithm.steps_per_update?"),
        ("algorithm.batch_size=8", "Did you mean algorithm.minibatch?"),
        ("--total-timesteps 8", "Did you mean steps?"),
        ("vf_coef=0.5", "algorithm.critic_lr"),
        ("hydra/launcher=submitit_slurm", "cluster=ADDRESS"),
        ("env={id:Acrobot-v1}", "env.KEY=VALUE"),
        ("--info", "--cfg job"),
        ("env.kwargs.a=" + "[" * 300 + "]" * 300, "limit of 32 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_a_habit_from_elsewhere_is_told_what_to_use(typed, said, capsys):
    assert main(["train", *typed.split(), "--cfg", "job"]) == 2
    assert said in capsys.readouterr().err


def test_a_plausible_list_of_budgets_is_a_list():
    assert make_plan("train", ["episodes=50,100"]).arms[0].space == {"episodes": Choice((50, 100))}


@pytest.mark.parametrize("flag", ["-cd", "-cp", "--config-path"])
def test_hydras_flags_choose_a_folder_and_a_file(flag, write, capsys):
    write("conf/fast.yml", "lr: 0.5")
    assert main(["train", flag, "conf", "-cn", "fast", "--cfg", "job"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["lr"] == 0.5


def test_help_shows_the_values_of_its_command(capsys):
    assert main(["train", "algorithm=ppo", "policy=module", "entropy=0.25", "--help"]) == 0
    assert {"lr=0.0003", "algorithm.minibatch=128", "entropy=0.25"} <= set(capsys.readouterr().out.split())


LAKE = "env: {id: FrozenLake-v1, max_steps: 50, kwargs: {is_slippery: false}}"


@pytest.mark.parametrize("words", [["big.yaml"], ["lake.yaml", "env.id=FrozenLake8x8-v1"]])
def test_another_id_keeps_the_files_other_keys(words, write):
    write("lake.yaml", LAKE)
    write("big.yaml", "defaults: [lake, _self_]\nenv: {id: FrozenLake8x8-v1}")
    assert flat(*words) == flat("env=FrozenLake8x8-v1", "env.max_steps=50", "env.kwargs.is_slippery=false")


def test_replacing_a_files_environment_names_the_keys_that_go_with_it(write, caplog):
    assert flat(write("lake.yaml", LAKE), "env=acrobot") == flat("env=acrobot")
    (message,) = caplog.messages
    assert "env.max_steps, env.kwargs" in message and "lake.yaml" in message


@pytest.mark.parametrize("defaults", ["{policy: small}", "{override /policy: small}", "other"])
def test_a_typed_preset_takes_the_place_of_the_one_that_a_file_lists(defaults, write):
    write("policy/small.yaml", "{name: mlp, hidden: [4], activation: relu}")
    write("policy/wide.yaml", "{name: mlp, hidden: [99], activation: relu}")
    write("other.yaml", "defaults: [{policy: small}]")
    file = write("mine.yaml", f"defaults: [{defaults}]\npolicy: {{activation: tanh}}")
    assert flat(file, "policy=wide") == flat("policy.hidden=[99]", "policy.activation=tanh")


def test_a_typed_preset_of_the_users_group_lies_beneath_the_config_that_lists_it(write, project):
    write("conf/config.yaml", "defaults: [{speed: slow}, _self_]\nlr: 0.5")
    write("conf/speed/slow.yaml", "# @package _global_\nlr: 0.001")
    write("conf/speed/fast.yaml", "# @package _global_\nlr: 0.1\nclip_norm: 1")
    assert flat("speed=fast", config_dir=project / "conf") == flat("lr=0.5", "clip_norm=1")


@pytest.mark.parametrize(("entry", "words"), [("env: local", []), ("policy: local", []), ("env: poker", ["env=poker"])])
def test_an_optional_preset_may_be_absent(entry, words, write):
    assert flat(write("mine.yaml", f"defaults:\n- optional {entry}\n- _self_\nlr: 0.5")) == flat(*words, "lr=0.5")


@pytest.mark.parametrize("name", ["1.10", "007", "1e3"])
def test_a_name_stays_as_it_is_written(name, write):
    assert make_plan("train", [write("mine.yaml", f"name: {name}")]).options.name == name


@pytest.mark.parametrize("typed", ["env.id=choice(FrozenLake8x8-v1)", "env.id=${oc.env:ID,FrozenLake8x8-v1}"])
def test_the_printed_command_also_changes_only_the_id(typed, write):
    plan = make_plan("train", [write("lake.yaml", LAKE), typed])
    params = {key: dimension.value(0) for key, dimension in plan.arms[0].space.items()}
    settings = plan.arms[0].settings(params)
    assert settings.env.max_steps == 50
    assert flat(*shlex.split(plan.command(settings, params))[2:]) == settings.flat
