"""Runs jobs on an existing Dask scheduler, which also redoes the job of a worker that is lost."""

import asyncio
import contextlib
import itertools
import logging
import pickle
import time
import uuid
from collections.abc import Iterator
from typing import Any

from reinforce.config.imports import pack
from reinforce.errors import InputError, ReinforceError
from reinforce.isolation import pulse
from reinforce.isolation.child import FINISHED, Died
from reinforce.isolation.supervision import POLL_SECONDS, supervisor
from sweeps.execution import hosts
from sweeps.execution.executor import Job
from sweeps.store import provenance

log = logging.getLogger(__name__)

REPORT_SECONDS = 2.5  # reports pass through the scheduler
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60
_JOBS_A_THREAD = 4  # `cluster.adapt()` grows by the work that waits


class ClusterExecutor:
    """`cluster` is a scheduler's address, or a `distributed.Client`, which is left open.

    Each worker must get through the job `check` before it is counted on.
    """

    def __init__(self, cluster: Any, check: Job) -> None:
        self.report_seconds = REPORT_SECONDS
        self._owns_client = isinstance(cluster, str)
        self._client = _connect(cluster) if self._owns_client else cluster
        self._id, self._check_job = f"reinforce-{uuid.uuid4().hex}", check
        self._numbers = itertools.count()
        self._running: dict[int, tuple[Job, Any]] = {}  # each with its future: Dask drops a task that nobody holds
        self._threads: dict[str, int] = {}  # of each worker that was checked
        self._polled, self._is_waiting = 0.0, False
        try:
            from distributed import Queue

            self._poll_workers()
            self._queue = Queue(self._id, client=self._client)
        except BaseException:
            self.close()
            raise

    def slots(self, seconds_left: float) -> int:
        return _JOBS_A_THREAD * max(2, sum(self._threads.values()))

    def submit(self, job: Job) -> None:
        number, packed = next(self._numbers), _pack(job)
        arguments = self._id, packed, job.runs_users_code, self._queue.name, number
        self._running[number] = job, self._client.submit(hosts.run_job, *arguments, pure=False)

    def events(self) -> Iterator[tuple[Job, Any]]:
        if time.monotonic() - self._polled > 1:
            self._poll_workers()
        # Found before the queue is read, so that all that these tasks reported is taken first.
        broken = [number for number, (_, future) in self._running.items() if future.status in ("error", "cancelled")]
        with _talking_to_the_scheduler():
            messages = self._client.sync(self._messages, callback_timeout=_ANSWER_SECONDS)
        for number, event in map(pickle.loads, messages):
            if isinstance(event, ReinforceError):
                raise event
            if number in self._running:  # a task that Dask ran twice reports twice
                has_ended = event is None or isinstance(event, Died)
                job, _ = self._running.pop(number) if has_ended else self._running[number]
                yield job, FINISHED if event is None else event
        for number in self._running.keys() & broken:
            job, future = self._running.pop(number)
            yield job, _death(future)

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            for _, future in self._running.values():
                future.release()
            self._queue.close()
            self._client.run(hosts.close_idle_hosts, wait=True, on_error="ignore", callback_timeout=1)
        if self._owns_client:
            with contextlib.suppress(Exception):
                self._client.close(timeout=1)

    async def _messages(self) -> list[bytes]:
        deadline = time.monotonic() + POLL_SECONDS
        while not (messages := await self._queue.get(batch=True)) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        return list(messages)

    def _poll_workers(self) -> None:
        with _talking_to_the_scheduler():
            threads = self._client.sync(self._client.nthreads, callback_timeout=_ANSWER_SECONDS)
        if joined := [address for address in threads if address not in self._threads]:
            self._check_versions(joined)
            self._run_check(joined)
        if not threads and not self._is_waiting:
            log.info("The cluster has no worker. Waiting for one to join.")
        self._threads, self._polled, self._is_waiting = threads, time.monotonic(), not threads

    def _check_versions(self, workers: list[str]) -> None:
        def numerics() -> Any:  # nested, so that it travels whole to a worker that cannot import this package
            try:
                from sweeps.store.provenance import numerics
            except ImportError as error:
                return str(error)
            return numerics()

        here = provenance.numerics()
        for address, there in self._client.run(numerics, workers=workers, on_error="ignore").items():
            if isinstance(there, str):
                raise InputError(f"The worker {address} cannot import reinforce ({there}). Install it there.")
            if differing := provenance.differences(here, there | {"cpu": here["cpu"]}):
                raise InputError(
                    f"The worker {address} has other versions. Here and there: {differing}. Install the same."
                )
            if there["cpu"] != here["cpu"]:
                log.warning(
                    "The worker %s has another CPU (%s), so its runs may not replay exactly here.",
                    address,
                    there["cpu"],
                )

    def _run_check(self, workers: list[str]) -> None:
        arguments = self._id, _pack(self._check_job), self._check_job.runs_users_code
        for address, problem in self._client.run(_problem, *arguments, workers=workers, on_error="return").items():
            if problem and not isinstance(problem, OSError):  # a worker that left meanwhile is no one's problem
                raise InputError(f"The worker {address} cannot run this: {problem}")


def _pack(job: Job) -> bytes:
    """A job of our own runs in the worker itself, which must learn nothing of the user's code."""
    return pack((job, supervisor())) if job.runs_users_code else pickle.dumps(job)


async def _problem(command: str, packed: bytes, runs_users_code: bool) -> str | None:
    # In a thread, and not on the loop that sends the worker's heartbeats.
    *_, last = await asyncio.to_thread(list, hosts.events(command, packed, runs_users_code))
    return None if last is FINISHED else str(last)


def _death(future: Any) -> Died:
    from distributed import KilledWorker

    if future.status == "cancelled":
        raise ReinforceError("Dask cancelled the work.")
    if not isinstance(future.exception(), KilledWorker):
        raise ReinforceError(f"A Dask worker failed: {future.exception()!r}")
    return Died("took several Dask workers down, perhaps for lack of memory.", pulse.OURS, from_outside=True)


@contextlib.contextmanager
def _talking_to_the_scheduler() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, AttributeError) as error:  # a closed client has no scheduler to ask
        raise ReinforceError(f"The connection to the Dask scheduler was lost: {error}") from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(f"cluster={address} needs Dask. Install it with: pip install distributed") from error
    for name in ("distributed.client", "distributed.utils"):  # they log tracebacks for what is reported here in a line
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"cluster={address}: no Dask scheduler answered there ({error}). Start one with `dask scheduler`, "
            "and give its address as tcp://host:port."
        ) from error
