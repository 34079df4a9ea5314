"""Names the conventions by which an environment was read, since each changes what is learned."""

from reinforce.training.trainer import Trainer


def conventions(trainer: Trainer) -> list[tuple[str, str]]:
    """As lines of the verdict."""
    task, lines = trainer.task, []
    if task.masked:
        lines.append(("Action masks", f"read from {task.mask_source}; env.masks=false ignores them"))
    if task.two_seats:
        lines.append(("Self-play", "info['seat'] marks a zero-sum game, and one policy plays both seats"))
    if trainer.compiled and task.compiled_as == "twin":
        lines.append(
            ("Compiled twin", f"trained in a copy of {task.settings.id}; env.compiled=false steps Gymnasium's")
        )
    return lines
