"""What runs on a Dask worker. The worker lives on after a command, so it never imports users' code itself.

For each command it starts a host process, which imports that code as it is then, and forks a child for each job.
"""

import contextlib
import functools
import pickle
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from reinforce.config.imports import unpack
from reinforce.errors import ReinforceError
from reinforce.isolation.child import FINISHED, Child, Died
from reinforce.isolation.supervision import POLL_SECONDS, Supervisor, Watchdog, isolated, supervised_by

_idle_hosts: list[tuple[str, Child]] = []  # each with the id of its command
_lock = threading.Lock()


def run_job(command: str, packed: bytes, runs_users_code: bool, queue_name: str, number: int) -> None:
    """A Dask task. It puts each of the job's events in the driver's queue, and stops if the driver has let go of it."""
    from distributed import Queue, get_client, get_worker

    worker, queue = get_worker(), Queue(queue_name, client=get_client())
    task = worker.state.tasks[worker.get_current_task()]
    with contextlib.closing(events(command, packed, runs_users_code)) as arriving:
        for event in arriving:
            if task.state == "cancelled":
                return
            if event is not None:
                queue.put(pickle.dumps((number, None if event is FINISHED else event)))


def events(command: str, packed: bytes, runs_users_code: bool) -> Any:
    """The job's reports, and None now and then; last comes FINISHED, a Died or an error."""
    try:
        if runs_users_code:
            yield from _events_in_a_host(command, packed)
        else:
            with threadpool_limits(1):
                yield from pickle.loads(packed)()
        yield FINISHED
    except (Died, ReinforceError) as end:
        yield end


def close_idle_hosts(but_for: str | None = None) -> None:
    with _lock:
        for command, host in list(_idle_hosts):
            if command != but_for:
                _idle_hosts.remove((command, host))
                host.close()


def _events_in_a_host(command: str, packed: bytes) -> Iterator[Any]:
    close_idle_hosts(but_for=command)  # of a driver that was killed
    job = functools.partial(_in_a_child, packed)
    with _lock:
        host = next((host for owner, host in _idle_hosts if owner == command), None)
        if host:
            _idle_hosts.remove((command, host))
    if host:
        host.start(job)
    else:
        host = Child(job, fork=False)
    watchdog = Watchdog(host, Supervisor())
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(host.close)
        while True:
            host.connection.poll(POLL_SECONDS)
            event = next(watchdog.items(), None)
            if event is FINISHED:
                break
            yield event
        cleanup.pop_all()
    with _lock:
        _idle_hosts.append((command, host))


def _in_a_child(packed: bytes) -> Iterator[Any]:
    job, supervisor = unpack(packed)
    with supervised_by(supervisor), threadpool_limits(1):
        job.prepare()
        yield from isolated(job)
