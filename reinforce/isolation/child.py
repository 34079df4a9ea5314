"""A child process that runs jobs. A job is a function that gives an iterator, and each item goes to the parent.

It is forked where that is safe. That takes milliseconds, and the child sees the user's classes and modules exactly as
the parent has them. `multiprocessing` would not do: it has no children in a Dask worker, and where it spawns, it runs
the user's script again.
"""

import contextlib
import faulthandler
import gc
import itertools
import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Client, Connection, Listener, Pipe
from pathlib import Path
from typing import Any, NoReturn

import cloudpickle

from reinforce.config.imports import pack, threads_of_imports, unpack
from reinforce.errors import ReinforceError
from reinforce.generators import seeded
from reinforce.isolation import pulse
from reinforce.isolation.hashes import FIXED_HASHES
from reinforce.isolation.libraries import OUR_PACKAGES
from reinforce.isolation.output import outlive_readers

Job = Callable[[], Iterator[Any]]

FINISHED = object()  # what `receive` gives when a job has no more items

_ITEM, _END, _ERROR = range(3)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_OUR_FRAMES = tuple(f'  File "{Path(__file__).parents[2] / package}{os.sep}' for package in OUR_PACKAGES)
_BOOT = """\
import pickle, sys
sys.path[:], arguments = pickle.load(sys.stdin.buffer)
from reinforce.isolation.child import serve_spawned
serve_spawned(*arguments)
"""

_open_children: set["Child"] = set()


class Died(Exception):
    """The child ended, or was ended, in the middle of a job. `seed` is what its pulse showed then."""

    def __init__(self, what: str, seed: int, from_outside: bool = False, hung: bool = False) -> None:
        super().__init__(what, seed, from_outside, hung)
        self.what, self.seed, self.from_outside, self.hung = what, seed, from_outside, hung

    def __str__(self) -> str:
        return f"Its code {self.what}"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # real-time signals have none
        return f"signal {number}"


def can_fork() -> bool:
    """macOS's system libraries, JAX, TensorFlow, torch beside a GPU, and threads do not survive a fork."""
    if any(thread.is_alive() for thread in threads_of_imports):
        return False
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    has_gpu = cuda is not None and cuda.device_count() > 0
    return sys.platform == "linux" and not has_gpu and not {"jax", "tensorflow"} & sys.modules.keys()


class Child:
    """It leads a process group, so Ctrl-C is the parent's to handle, and what it starts ends with it."""

    def __init__(self, job: Job, *, fork: bool) -> None:
        # The file holds the pulse, and after it the traceback of a crash or a hang.
        descriptor, self._path = tempfile.mkstemp(prefix=f"reinforce-{os.getpid()}-")
        self._file = os.fdopen(descriptor, "r+b", buffering=0)
        self._file.write(pulse.OURS.to_bytes(8, sys.byteorder, signed=True).ljust(pulse.BYTES, b"\0"))
        self.pulse = memoryview(mmap.mmap(descriptor, pulse.BYTES)).cast("q")
        self._status: int | None = None
        self._spawned: subprocess.Popen[bytes] | None = None
        if fork:
            self._fork(job)
        else:
            self._spawn()
            self.start(job)
        _open_children.add(self)

    def start(self, job: Job) -> None:
        """Sends the child another job. Its last one must have finished."""
        with contextlib.suppress(OSError):  # `receive` reports a child that died
            self.connection.send_bytes(pack(job))

    def receive(self) -> Any:
        """The job's next item, or FINISHED. Raises what the job raised, or Died."""
        try:
            kind, content = pickle.loads(self.connection.recv_bytes())
        except (EOFError, OSError):
            raise self.death() from None
        if kind == _ERROR:
            raise content
        return FINISHED if kind == _END else content

    def has_exited(self) -> bool:
        if self._spawned:
            self._status = self._spawned.poll()
        elif self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status is not None

    def death(self) -> Died:
        self._wait(seconds=5)
        seed, status = self.pulse[pulse.SEED], self._status or 0
        if status >= 0:
            return Died(f"ended its process, with exit status {status}.{self._traceback()}", seed)
        name = signal_name(-status)
        if name in ("SIGKILL", "SIGTERM"):
            return Died(f"was ended by {name}, perhaps for lack of memory.", seed, from_outside=True)
        return Died(f"crashed its process with {name}.{self._traceback()}", seed)

    def end_as_hung(self, seconds: float) -> Died:
        seed = self.pulse[pulse.SEED]
        if sys.platform != "win32":
            os.kill(self._pid, signal.SIGUSR2)  # it writes its traceback, and ends
            self._wait(seconds=1)
        what = f"made no progress for {seconds:g} s. If it needs that long, raise sweep.timeout.{self._traceback()}"
        return Died(what, seed, hung=True)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self.has_exited():
                os.kill(self._pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
            if sys.platform != "win32":
                os.killpg(self._pid, signal.SIGKILL)
        self._close_handles()
        self._wait(seconds=5)
        with contextlib.suppress(OSError):
            Path(self._path).unlink()
        _open_children.discard(self)

    def _close_handles(self) -> None:
        self.connection.close()
        self._lifeline.close()
        self._file.close()

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.has_exited() and time.monotonic() < deadline:
            time.sleep(0.0005)

    def _traceback(self) -> str:
        """The innermost frames that faulthandler wrote, up to the first that is ours."""
        self._file.seek(pulse.BYTES)
        lines = self._file.read().decode(errors="replace").splitlines()
        frames = [line for line in lines if line.startswith("  File ")]
        theirs = list(itertools.takewhile(lambda frame: not frame.startswith(_OUR_FRAMES), frames))
        return "\n".join(["", "Traceback (most recent call last):", *reversed(theirs)]) if theirs else ""

    def _fork(self, job: Job) -> None:
        self.connection, childs_end = Pipe()
        watched, held = os.pipe()
        self._lifeline: Any = os.fdopen(held, "wb")
        _flush_output()  # or the child would print it again
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # our threads hold no shared lock
            self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setsid()
                for child in (self, *_open_children):  # or each would keep its siblings' lifelines open
                    child._close_handles()
                _open_children.clear()
                gc.freeze()  # a collection would copy every page that the parent has
                sys.stderr = getattr(sys.stderr, "rich_proxied_file", sys.stderr)  # the progress bar is the parent's
                _serve(childs_end, watched, self._path, job)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        childs_end.close()
        os.close(watched)

    def _spawn(self) -> None:
        key = os.urandom(32)
        with Listener(authkey=key) as listener:
            self._spawned = subprocess.Popen(
                [sys.executable, "-c", _BOOT],
                stdin=subprocess.PIPE,
                env=os.environ | _ONE_THREAD | FIXED_HASHES,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self._pid, self._lifeline = self._spawned.pid, self._spawned.stdin
            self._lifeline.write(pickle.dumps((sys.path, (listener.address, key, self._path))))
            self._lifeline.flush()
            self.connection = listener.accept()


def serve_spawned(address: Any, key: bytes, path: str) -> NoReturn:
    outlive_readers()  # an environment may print
    _serve(Client(address, authkey=key), os.dup(0), path, None)


def _serve(connection: Connection, lifeline: int, path: str, job: Job | None) -> NoReturn:
    _end_with_the_parent(lifeline)
    _take_over_the_process(path)
    while True:
        try:
            if job is None:
                job = unpack(connection.recv_bytes())
            with seeded(0):
                for item in job():
                    _flush_output()
                    connection.send_bytes(cloudpickle.dumps((_ITEM, item)))
            message = cloudpickle.dumps((_END, None))
        except (EOFError, ConnectionError):
            os._exit(1)
        except BaseException as error:
            message = pickle.dumps((_ERROR, _portable(error)))
        _flush_output()
        connection.send_bytes(message)
        job = None


def _portable(error: BaseException) -> Exception:
    """A user's own exception may not survive pickling, and none keeps its traceback."""
    if isinstance(error, ReinforceError | Died):
        return error
    return ReinforceError("A child process failed:\n" + "".join(traceback.format_exception(error)).rstrip())


def _take_over_the_process(path: str) -> None:
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND)
    pulse.cells = memoryview(mmap.mmap(descriptor, pulse.BYTES)).cast("q")
    faulthandler.enable(descriptor, all_threads=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        Path(path).unlink()  # so that none is left, however the parent ends
        signal.signal(signal.SIGUSR2, signal.SIG_DFL)
        faulthandler.register(signal.SIGUSR2, descriptor, all_threads=False, chain=True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.update(_ONE_THREAD)  # sums must not depend on the number of cores
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _end_with_the_parent(lifeline: int) -> None:
    """The parent holds the other end of this pipe, which the system closes however the parent ends."""

    def watch() -> None:
        os.read(lifeline, 1)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    if sys.platform == "linux":  # SIGIO also ends a process that hangs in C code, where no thread gets the GIL
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=watch, daemon=True).start()


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):  # it may be closed
            stream.flush()
