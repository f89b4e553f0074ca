"""The `akili` command, as a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass
class Answer:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def akili(*arguments, cwd=None, **variables):
    """Run the command with none of the tests' AKILI_ variables but the home, and those given."""
    inherited = {k: v for k, v in os.environ.items() if k == "AKILI_HOME" or not k.startswith(("AKILI_", "DJANGO_"))}
    environment = {**inherited, "COLUMNS": "200", **{name: str(value) for name, value in variables.items()}}
    command = [sys.executable, "-m", "portal.cli", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    return Answer(done.returncode, done.stdout, done.stderr)


def akili_as(member, live_server):
    """The command, signed in as a member of the portal under test."""
    from tests.support.web import token_for

    login = {"AKILI_URL": live_server.url, "AKILI_TOKEN": token_for(member)}
    return lambda *arguments, **options: akili(*arguments, **login, **options)
