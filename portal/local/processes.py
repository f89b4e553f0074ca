"""The portal's own processes, as `akili up` runs them."""

import os
import signal
import sys
from collections.abc import Mapping

import urllib3

from portal.local.child import Child
from portal.local.ports import LOOPBACK

CELERY = (sys.executable, "-m", "celery", "--app=portal.celery", "--quiet")


def web_server(environment: Mapping[str, str], *, port: int) -> Child:
    command = [sys.executable, "-m", "granian", "portal.wsgi:application", "--interface=wsgi", "--no-ws"]
    command += [f"--host={LOOPBACK}", f"--port={port}", "--blocking-threads=12", "--backpressure=1024"]
    command += ["--log-level=error", "--workers-kill-timeout=2"]
    return Child("web", command, environment, answers=lambda: _healthy(port))


def worker(name: str, environment: Mapping[str, str], *, queues: str, slots: int) -> Child:
    command = [*CELERY, "worker", f"--hostname={name}@%h", f"--queues={queues}", f"--concurrency={slots}"]
    command += ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    # Celery warns of running as root, which is the choice of whoever started the stack.
    environment = {**environment, "C_FORCE_ROOT": "1", "PYTHONWARNINGS": "ignore:You're running the worker"}
    # No grace: every task can be cut off and done again, and a long run must not hold up Ctrl-C.
    return Child(name, command, environment, stop_signal=signal.SIGKILL)


def workers(environment: Mapping[str, str]) -> tuple[Child, Child]:
    return (
        worker("worker", environment, queues="data", slots=max(2, min(os.cpu_count() or 1, 8))),
        worker("control", environment, queues="control", slots=2),
    )


def beat(environment: Mapping[str, str]) -> Child:
    # The timetable is in the code, so the scheduler needs no file.
    return Child("beat", [*CELERY, "beat", "--scheduler=celery.beat.Scheduler"], environment)


def _healthy(port: int) -> bool:
    try:
        with urllib3.HTTPConnectionPool(LOOPBACK, port, retries=False, timeout=30) as pool:
            return pool.request("GET", "/health").status == 200
    except urllib3.exceptions.HTTPError:
        return False
