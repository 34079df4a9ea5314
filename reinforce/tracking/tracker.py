"""Starts the process that mirrors a folder in MLflow."""

from reinforce.store import Store


class Tracker:
    def __init__(self, *, enabled: bool) -> None:
        if enabled:
            raise NotImplementedError("pass track=false")

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def follow(self, store: Store) -> None:
        pass

    def finish(self) -> dict[str, str]:
        return {}
