"""Confines this process to some files and to supervised TCP, and then runs a program's entry point in it."""

import json
import os
import pkgutil
import signal
import site
import socket
import sys
from pathlib import Path

from engine.linux import kernel, seccomp
from engine.linux.files import restrict_files


def main() -> None:
    plan = json.loads(sys.argv.pop(1))
    kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    restrict_files(readable=map(Path, plan["readable"]), folder=Path.cwd())
    with socket.socket(fileno=plan["supervisor"]) as supervisor, os.fdopen(seccomp.restrict_to_tcp(), "rb") as listener:
        socket.send_fds(supervisor, [b"-"], [listener.fileno()])
    del sys.path[0]  # the portal's root, by which this module was found
    for folder in plan["packages"]:
        site.addsitedir(folder)
    sys.argv[0] = plan["name"]
    sys.exit(pkgutil.resolve_name(plan["entry_point"])())


if __name__ == "__main__":
    main()
