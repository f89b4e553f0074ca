"""This process's own warm process, and the child that it keeps ready."""

import atexit
import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import engine

PLAIN, WITH_PANDAS = b"-", b"p"


@dataclass(frozen=True)
class Child:
    channel: socket.socket
    output: socket.socket  # what it prints
    warm: subprocess.Popen[bytes]

    def has_ended(self) -> bool:
        # A child prints nothing while it waits, so there is something to read only if it has died.
        poller = select.poll()
        poller.register(self.output, select.POLLIN)
        return self.warm.poll() is not None or bool(poller.poll(0))

    def close(self) -> None:
        self.channel.close()
        self.output.close()


class Launcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._warm: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._spare: Child | None = None

    def take(self, *, pandas: bool = False) -> Child:
        """A child that has run nothing. Once `pandas` is asked for, later children have it loaded."""
        with self._lock:
            child = self._prepare()
            self._spare = self._fork(WITH_PANDAS if pandas else PLAIN)
            return child

    def warm_up(self) -> None:
        """Start the warm process now, without waiting for it, so that the first build need not."""
        with self._lock:
            self._spare = self._prepare()

    def close(self) -> None:
        if self._spare:
            self._spare.close()
        if self._warm:
            process, control = self._warm
            control.close()
            # After a fork the process is not ours: `poll` then takes it for ended, and it is left alone.
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._warm = self._spare = None

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self.close()

    def _prepare(self) -> Child:
        spare, self._spare = self._spare, None
        if spare and not spare.has_ended():
            return spare
        if spare:
            spare.close()
        return self._fork(PLAIN)

    def _fork(self, request: bytes) -> Child:
        if self._warm is None or self._warm[0].poll() is not None:
            self.close()
            self._warm = _start()
        process, control = self._warm
        (channel, its_channel), (output, its_output) = socket.socketpair(), socket.socketpair()
        # If the warm process has just died, whoever takes this child finds its channel closed.
        with its_channel, its_output, contextlib.suppress(ConnectionError):
            socket.send_fds(control, [request], [its_channel.fileno(), its_output.fileno()])
        return Child(channel, output, process)


def _start() -> tuple[subprocess.Popen[bytes], socket.socket]:
    environment = {
        "PYTHONPATH": str(Path(engine.__file__).parent.parent),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
    }
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = libraries
    control, its_control = socket.socketpair()
    with its_control:
        process = subprocess.Popen(
            [sys.executable, "-s", "-P", "-u", "-m", "engine.compute.warm", str(its_control.fileno())],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[its_control.fileno()],
            start_new_session=True,
        )
    return process, control


_launcher = Launcher()
take_child, warm_up = _launcher.take, _launcher.warm_up
atexit.register(_launcher.close)
os.register_at_fork(after_in_child=_launcher.after_fork)
