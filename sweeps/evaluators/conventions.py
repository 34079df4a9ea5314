"""Names the conventions by which a task was read and played, since each changes what is learned, or how fast."""

from reinforce.training.trainer import Trainer


def conventions(trainer: Trainer) -> list[tuple[str, str]]:
    """Each convention is a line of the verdict: a heading and a sentence."""
    task, lines = trainer.task, []
    if task.masked:
        lines.append(("Action masks", f"read from {task.mask_source}; env.masks=false ignores them"))
    if task.two_seats:
        lines.append(("Self-play", "info['seat'] marks a zero-sum game, and one policy plays both seats"))
    if trainer.compiled and task.compiled_as == "twin":
        lines.append(
            ("Compiled twin", f"trained in a copy of {task.settings.id}; env.compiled=false steps Gymnasium's")
        )
    if trainer.policy.network.memory_size and (task.measures or task.describes):
        lines.append(("Memory", "the environment's measure() and describe() see the policy as at an episode's start"))
    if not trainer.policy.network.acts_at_once:
        lines.append(("Network", "called for one run at a time; docs/policies.md says when runs can share a call"))
    return lines


def merged(by_environment: dict[str, list[tuple[str, str]]]) -> list[tuple[str, str]]:
    """Each line once, with the environments that it holds for, unless it is all of them or names its own."""
    holders: dict[tuple[str, str], list[str]] = {}
    for env, lines in by_environment.items():
        for line in lines:
            holders.setdefault(line, []).append(env)
    return [
        (heading, text if len(envs) == len(by_environment) or envs[0] in text else f"{', '.join(envs)}: {text}")
        for (heading, text), envs in holders.items()
    ]
