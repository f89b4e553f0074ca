"""The docs say what the code does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import tables
from tests.support.command import users_environment
from tests.support.stack import LocalStack

README = tables.ROOT / "README.md"
PAGES = sorted(tables.DOCS.glob("*.md"))


@pytest.mark.parametrize("name", tables.PAGES)
def test_the_generated_tables_are_current(name):
    assert (tables.DOCS / name).read_text() == tables.rewritten(name), "Run: make docs"


def test_every_setting_is_explained():
    assert tables.variables() - tables.explained().keys() == set()


def test_every_link_leads_to_a_file():
    links = [
        (page, link) for page in [README, *PAGES] for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


@pytest.mark.slow
def test_the_tutorial_works_as_typed(tmp_path):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (tables.DOCS / "tutorial.md").read_text(), re.M | re.S))
    script = re.sub(r"^(.*)# exits 1$", r"\1 && exit 1", script, flags=re.M)
    with LocalStack(tmp_path / "home") as stack:
        environment = users_environment(AKILI_HOME=stack.home, AKILI_URL=stack.url)
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r'"takings": ?"49.75"', done.stdout)
    assert re.search(r"orders failed .*total_plausible", done.stdout)
