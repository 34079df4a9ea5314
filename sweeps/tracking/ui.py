"""Serves the MLflow UI on this machine, with one worker and no job runner."""

import collections
import contextlib
import http.client
import os
import socket
import subprocess
import sys
import threading
import time

from reinforce.errors import InputError, ReinforceError
from sweeps.store.folder import Store
from sweeps.tracking.address import DEFAULT_PORT, HOST, Address, environment, fail_fast

_PORTS_TRIED = 50


def serve(port: int | None) -> None:
    """Runs until it is interrupted. A tracking server has a UI of its own, so then it only prints the links."""
    address = Address.current()
    if address.is_server:
        _print_links(address.site(), *_latest(address))
        return
    port = _choose_port(port)
    name, links = _latest(address)  # first, since it also makes the database and mends its paths
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    settings = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_LOGGING_LEVEL="WARNING") | {
        "MLFLOW_BACKEND_STORE_URI": address.uri,  # as an argument, every user of the machine could read it
        "PATH": "",  # MLflow contacts Docker if it finds the program
    }
    print("Starting the MLflow UI.", file=sys.stderr)
    with (
        address.announcing(port),
        subprocess.Popen(
            [*command, "--uvicorn-opts", "--log-level warning"],
            env=settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as server,
    ):
        last_lines = collections.deque[str](maxlen=30)  # its log is noisy, so it is shown only if the server stops
        reader = threading.Thread(target=last_lines.extend, args=[server.stdout], daemon=True)
        reader.start()
        try:
            while server.poll() is None and not is_ready(port):
                time.sleep(0.1)
            if server.poll() is None:
                _print_links(address.site(port), name, links)
                print("Press Ctrl-C to stop it.", file=sys.stderr)
            server.wait()
        finally:
            server.terminate()
            reader.join(10)
    output = address.redact("".join(last_lines))
    raise ReinforceError(f"The MLflow UI stopped with status {server.returncode}.\n{output}".rstrip())


def is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False


def _choose_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TRIED):
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
        else:
            if not wanted and port != DEFAULT_PORT:
                print(f"Port {DEFAULT_PORT} is in use, so the UI takes {port}.", file=sys.stderr)
            return port
    raise InputError(f"port={wanted or DEFAULT_PORT}: {reason}. Choose another, as in `reinforce ui port=8050`.")


def _latest(address: Address) -> tuple[str | None, dict[str, str]]:
    """The name and links of the latest sweep that MLflow has; without one, of the latest training."""
    os.environ.update(environment(**fail_fast(5, retries=2)))
    from sweeps.tracking import database, experiments

    stores = _sweeps_first()
    try:
        with database.connected(address) as client:
            for store in stores:
                if experiment := experiments.find(client, store):
                    return store.name, experiments.pages_of(experiment, store).links()
    except Exception as error:
        raise ReinforceError(f"Cannot open MLflow at {address}: {address.explain(error)}.") from None
    return None, {}


def _sweeps_first() -> list[Store]:
    """The folders that can be read: the sweeps and then the trainings, each from the latest to the oldest."""
    kinds = {}
    for store in reversed(Store.all()):
        with contextlib.suppress(ReinforceError):  # one of a newer format must not keep the UI from starting
            kinds[store] = store.manifest().kind
    return sorted(kinds, key=lambda store: kinds[store] != "sweep")


def _print_links(site: str, name: str | None, links: dict[str, str]) -> None:
    print(f"The MLflow UI is at {site}")
    if name:
        print(f"Latest: {name}")
    else:
        print("It has nothing from outputs/ yet. Run `reinforce sweep` or `reinforce sync`.")
    for title, link in links.items():
        print(f"  {title:<8}{site}/{link}")
    sys.stdout.flush()
