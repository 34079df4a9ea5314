"""Runs work on an existing Dask scheduler, which also redoes the share of a worker that is lost."""

import asyncio
import contextlib
import logging
import time
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import Any

from reinforce.config.settings import Settings
from reinforce.errors import InputError, ReinforceError
from sweeps.execution.executors import warm_up
from sweeps.execution.work import Context, Done, Work, perform
from sweeps.store import provenance

log = logging.getLogger(__name__)
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60


class ClusterExecutor:
    """`cluster` is a scheduler's address, or a `distributed.Client`, which is left open."""

    def __init__(self, cluster: Any, context: Context, structures: list[Settings]) -> None:
        self._owns_client = isinstance(cluster, str)
        self._client = _connect(cluster) if self._owns_client else cluster
        self._context, self._structures = context, structures
        self._pending: set[Any] = set()  # Dask drops work whose future nobody holds
        self._checked: dict[str, int] = {}  # each worker's threads
        self._polled = self._waiting = 0.0
        try:
            self._poll()
        except BaseException:
            self.close()
            raise

    def slots(self, seconds_left: float) -> int:
        if time.monotonic() - self._polled > 1:
            self._poll()
        return max(1, sum(self._checked.values()))

    def submit(self, work: Work) -> Future[Done]:
        from distributed import KilledWorker

        def pass_on(remote: Any) -> None:
            try:
                future.set_result(remote.result())
            except (KilledWorker, OSError, CancelledError) as error:  # Dask has given up on it
                future.set_exception(BrokenExecutor(str(error) or "Dask cancelled the work."))
            except Exception as error:
                future.set_exception(error)
            self._pending.discard(remote)

        future: Future[Done] = Future()
        remote = self._client.submit(_perform_on_one_thread, work, pure=False)
        self._pending.add(remote)
        remote.add_done_callback(pass_on)
        return future

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone
            for remote in list(self._pending):
                remote.release()
            if self._owns_client:
                self._client.close(timeout=1)

    def _poll(self) -> None:
        try:
            threads = self._client.sync(self._client.nthreads, callback_timeout=_ANSWER_SECONDS)
        except (OSError, RuntimeError, AttributeError) as error:  # a closed client has no scheduler to ask
            raise ReinforceError(f"The connection to the Dask scheduler was lost: {error}") from error
        joined = [address for address in threads if address not in self._checked]
        if joined:
            self._check(joined)
        if not threads and not self._waiting:
            log.info("The cluster has no worker. Waiting for one to join.")
        self._checked, self._polled, self._waiting = threads, time.monotonic(), not threads

    def _check(self, workers: list[str]) -> None:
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
        problems = self._client.run(_problem, self._structures, self._context, workers=workers, on_error="return")
        for address, problem in problems.items():
            if problem and not isinstance(problem, OSError):  # a worker that left meanwhile is no one's problem
                raise InputError(f"The worker {address} cannot run this: {problem}")


async def _problem(structures: list[Settings], context: Context) -> str | None:
    try:
        await asyncio.to_thread(warm_up, structures, context)  # not on the loop that sends the worker's heartbeats
    except Exception as error:
        return str(error)
    return None


def _perform_on_one_thread(work: Work) -> Done:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return perform(work)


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
