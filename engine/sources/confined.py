"""Runs another party's code that needs the network, a tap or a database driver, in a sandbox.

It gets its own packages, an empty folder and the secrets of one connection. Each connection that it asks for is
checked by the address guard and made by this process, so the rules hold for native code and for redirects too.
"""

import fcntl
import json
import os
import re
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

import engine
from engine.addresses import AddressGuard, AddressRefused
from engine.compute import confinement, disk_usage
from engine.compute.limits import DISK_QUOTA
from engine.linux.connects import ConnectCall
from engine.manifests.limits import Limit
from engine.sources.connectors.base import CONNECT_SECONDS
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.redaction import redact

MEMORY = Limit("AKILI_SOURCE_MEMORY_MB", 1024, "MiB")
TIMEOUT = Limit("AKILI_SOURCE_TIMEOUT_SECONDS", 6 * 3600, "s")
INTERACTIVE_SECONDS = 120  # for a test, a list of tables or a sample, which someone waits for
MAX_OUTPUT_BYTES = 64 * 2**20  # of what is held in memory whole

_RESOLVER = Path("/etc/resolv.conf")
_FOR_NETWORKING = (_RESOLVER, "/etc/hosts", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services", "/etc/mime.types")
_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "USER": "akili",
    "RES_OPTIONS": "use-vc",  # names are looked up over TCP, since there is no UDP
    "OPENBLAS_NUM_THREADS": "1",
    # Left to themselves, these libraries ask a cloud's metadata service who the machine is.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}
_PIPE_BYTES = 2**20
_LOG_BYTES, _SHOWN_CHARACTERS = 2**18, 1500
_CHATTER = re.compile(
    r"^.{0,40}\b(INFO|DEBUG)\b|^\S+:\d+: \w*Warning: |^The above exception|^During handling|^\(Background on this"
)
_WATCH_EVERY, _WATCH_DISK_EVERY, _PROGRESS_EVERY = 0.05, 0.5, 0.5  # seconds
_CONNECTS_AT_ONCE = 8


@dataclass(frozen=True)
class Program:
    name: str  # as errors call it
    entry_point: str  # module:function
    packages: Sequence[Path]
    secrets: Sequence[str] = field(repr=False)  # masked in what it says
    arguments: Sequence[str] = ()
    # The text of a file for each of these options. The files are in memory, so that no secret reaches the disk.
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    readable: Sequence[Path] = ()


@contextmanager
def run_confined(
    program: Program, guard: AddressGuard, *, seconds: float, progress: Callable[[int], None] = lambda rows: None
) -> Iterator["ConfinedProcess"]:
    """The process ends with the block. `progress` is called while it is waited for, and may raise."""
    if not confinement.available():
        message = f"{program.name} runs only in a sandbox, and this machine has none."
        raise InputRejected.public(message, "Run the portal on Linux 5.13 or later, with Landlock.").at(None)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="akili-source-"))).resolve()
        ours, theirs = map(stack.enter_context, socket.socketpair())
        with theirs:
            process = stack.enter_context(_start(program, folder, theirs.fileno()))
        stack.callback(process.kill)
        _, listeners, _, _ = socket.recv_fds(ours, 1, 1)
        if not listeners:
            cause = process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            raise InputUnavailable(f"The sandbox for {program.name} could not be started: {cause}").at(None)
        stack.callback(os.close, listeners[0])
        confined = ConfinedProcess(program, process, folder, guard, seconds, progress)
        supervisor = threading.Thread(target=confined.supervise, args=listeners, daemon=True)
        supervisor.start()
        stack.callback(supervisor.join)
        stack.callback(process.kill)
        yield confined


class ConfinedProcess:
    def __init__(
        self,
        program: Program,
        process: subprocess.Popen[bytes],
        folder: Path,
        guard: AddressGuard,
        seconds: float,
        progress: Callable[[int], None],
    ) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._program, self._process, self._folder = program, process, folder
        self._guard, self._progress = guard, progress
        self._log, self._log_ended = bytearray(), threading.Event()
        self._killed_for: Exception | None = None
        self.allow(seconds)
        with suppress(OSError):
            fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def allow(self, seconds: float) -> None:
        """Set its time limit, counted from now."""
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # the next read says why
            while data:
                data = data[self._input.write(data) :]

    def read(self, at_most: int = _PIPE_BYTES) -> bytes:
        """Some of its standard output. Empty only once it has exited with success: any other end is raised."""
        output = select.poll()
        output.register(self._output, select.POLLIN)
        while not output.poll(_PROGRESS_EVERY * 1000):
            self._progress(0)
        if data := self._output.read(at_most):
            return data
        while not self._log_ended.wait(_PROGRESS_EVERY):
            self._progress(0)
        if self._killed_for:
            raise self._killed_for
        if code := self._process.wait():
            ending = f"exit code {code}" if code > 0 else f"signal {-code}"
            summary = f"{self._program.name} failed, with {ending}."
            raise InputUnavailable(f"{summary} {self._last_words()}".strip(), summary=summary)
        return b""

    def read_all(self) -> bytes:
        output = bytearray()
        while data := self.read():
            output += data
            if len(output) > MAX_OUTPUT_BYTES:
                raise InputRejected.public(f"{self._program.name} wrote over {MAX_OUTPUT_BYTES // 2**20} MiB at once.")
        return bytes(output)

    def redact(self, text: str) -> str:
        return redact(text, self._program.secrets)

    def supervise(self, listener: int) -> None:
        """Until the process has ended: make its connections, keep its log, and hold it to its limits."""
        events = select.poll()
        for each in (listener, self._errors):
            events.register(each, select.POLLIN)
        disk_checked = time.monotonic()
        with ThreadPoolExecutor(_CONNECTS_AT_ONCE) as connecting:
            try:
                while self._process.poll() is None:
                    for descriptor, event in events.poll(_WATCH_EVERY * 1000):
                        if not event & select.POLLIN:
                            events.unregister(descriptor)
                        elif descriptor != listener:
                            self._read_log()
                        elif (call := ConnectCall.receive(listener)) and self._permits(call):
                            connecting.submit(call.grant, CONNECT_SECONDS)
                    if checks_disk := time.monotonic() - disk_checked > _WATCH_DISK_EVERY:
                        disk_checked = time.monotonic()
                    self._check_limits(disk=checks_disk)
                while self._read_log():
                    pass
            finally:
                self._process.kill()  # nothing may run unwatched
                self._log_ended.set()
                connecting.shutdown(cancel_futures=True)

    def _permits(self, call: ConnectCall) -> bool:
        if call.port == 53 and call.address in _name_servers():
            return True
        try:
            self._guard.check(call.address, call.address)
        except AddressRefused as refusal:
            # It is killed, since it might take a refusal for the end of the rows.
            self._kill_for(AddressRefused(f"{self._program.name} was stopped: {refusal.message}", fix=refusal.fix))
            return False
        return True

    def _check_limits(self, *, disk: bool) -> None:
        name = self._program.name
        if time.monotonic() > self._deadline:
            fix = f"An operator can raise {TIMEOUT.setting}." if self._seconds == TIMEOUT.value else ""
            self._kill_for(InputUnavailable.public(f"{name} took longer than {self._seconds:,g} s.", fix))
        with suppress(psutil.NoSuchProcess):
            memory = psutil.Process(self._process.pid).memory_info()
            if memory.rss - memory.shared > MEMORY.value * 2**20:
                message = f"{name} needed more than {MEMORY.value:,} MiB of memory."
                self._kill_for(InputRejected.public(message, f"An operator can raise {MEMORY.setting}."))
        if disk and disk_usage.exceeds(DISK_QUOTA, pid=self._process.pid, folder=self._folder):
            self._kill_for(InputRejected.public(f"{name} wrote more than {DISK_QUOTA // 2**20:,} MiB of files."))

    def _kill_for(self, error: Exception) -> None:
        self._killed_for = self._killed_for or error
        self._process.kill()

    def _read_log(self) -> bool:
        data = self._errors.read(_LOG_BYTES)
        self._log += data
        if len(self._log) > _LOG_BYTES:  # by whole lines, since part of a secret would not be known for one
            del self._log[: self._log.find(b"\n", len(self._log) - _LOG_BYTES) + 1 or len(self._log)]
        return bool(data)

    def _last_words(self) -> str:
        """The end of its log, without the frames of tracebacks, its chatter, or a cause that is then repeated."""
        lines = self.redact(self._log.decode(errors="replace")).splitlines()
        said = [line for line in lines if line.strip() and not line.startswith(("  ", "Traceback (most"))]
        said = [line for line in said if not _CHATTER.search(line)][-6:] or said[-1:]
        causes = [line.partition(": ")[2] or line for line in said]
        said = [line for place, line in enumerate(said) if not any(causes[place] in each for each in said[place + 1 :])]
        return "Its log ends:\n" + "\n".join(said)[-_SHOWN_CHARACTERS:] if said else ""


def _start(program: Program, folder: Path, supervisor: int) -> subprocess.Popen[bytes]:
    trusted = ssl.get_default_verify_paths()
    environment = _ENVIRONMENT | dict.fromkeys(("HOME", "TMPDIR"), str(folder))
    environment["PYTHONPATH"] = str(Path(engine.__file__).parent.parent)
    if trusted.cafile:
        environment |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), trusted.cafile)
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = libraries
    for_networking = confinement.existing([*_FOR_NETWORKING, *filter(None, (trusted.cafile, trusted.capath))])
    readable = (*confinement.system_libraries(), *for_networking, *program.packages, *program.readable)
    plan = {
        "name": program.name,
        "entry_point": program.entry_point,
        "packages": list(map(str, program.packages)),
        "readable": list(map(str, readable)),
        "supervisor": supervisor,
    }
    command = [sys.executable, "-SPB", "-m", "engine.linux.start", json.dumps(plan), *program.arguments]
    with ExitStack() as stack:
        files = {option: stack.enter_context(_file_in_memory(text)) for option, text in program.files.items()}
        return subprocess.Popen(
            [*command, *(word for option, file in files.items() for word in (option, f"/proc/self/fd/{file}"))],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment,
            pass_fds=[supervisor, *files.values()],
            start_new_session=True,
        )


@contextmanager
def _file_in_memory(text: str) -> Iterator[int]:
    with os.fdopen(os.memfd_create("settings", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK)
        yield file.fileno()


def _name_servers() -> list[str]:
    """The machine's own, which are often at private addresses."""
    with suppress(OSError):
        return re.findall(r"(?m)^nameserver\s+([^\s%]+)", _RESOLVER.read_text())
    return []
