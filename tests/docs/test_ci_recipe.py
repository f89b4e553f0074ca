import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from products.deploys.models import Deployment
from tenants.models import Member, Role, Team
from tests.docs.tables import DOCS
from tests.support.command import akili_as, clean_environment
from tests.support.people import make_member
from tests.support.products import check, product, write_folder
from tests.support.waiting import wait_until
from tests.support.web import token_for


def steps_for(event):
    [workflow] = re.findall(r"^```yaml\n(.*?)^```", (DOCS / "guides/work-from-git.md").read_text(), re.M | re.S)
    steps = yaml.safe_load(workflow)["jobs"]["products"]["steps"]
    return [
        each["run"] for each in steps if each.get("name", "Install") != "Install" and event in each.get("if", event)
    ]


def totals(sql):
    fixture = {"tests/fixtures/orders.csv": "id,amount\n1,0\n"}  # too tame to catch the bug
    return product(
        "totals", inputs=["orders"], sql=sql, checks=[check("range", column="amount", max=99)], files=fixture
    )


@pytest.mark.slow
def test_the_ci_recipe_works_as_typed(mesh, developer, live_server, worker, tmp_path):
    service = make_member(Role.DEVELOPER, "platform-team")
    Member.objects.filter(pk=service.pk).update(service=True)
    summary, repository, akili = tmp_path / "summary.md", tmp_path / "repository", akili_as(developer, live_server)
    environment = clean_environment(AKILI_URL=live_server.url, AKILI_TOKEN=token_for(service))
    environment |= {"GITHUB_STEP_SUMMARY": str(summary), "PATH": f"{Path(sys.executable).parent}:{environment['PATH']}"}

    def shell(*lines):
        script = "\n".join(lines)
        return subprocess.run(["bash", "-ec", script], cwd=repository, env=environment, capture_output=True, text=True)

    def commit_and_run(event):
        summary.write_text("")
        commit = "git add -A; git -c user.name=ci -c user.email=ci@example.com commit -q --allow-empty -m change"
        return shell("git init -q", commit, *steps_for(event))

    write_folder(repository / "products/orders", product())
    write_folder(repository / "products/spare", product("spare"))
    write_folder(repository / "products/totals", totals("SELECT id, amount FROM orders"))
    assert (first := commit_and_run("push")).returncode == 0, first
    mesh["orders"].upload("id,amount\n1,5\n", work=False)
    wait_until(lambda: mesh["totals"].status == "published")

    write_folder(repository / "products/totals", totals("SELECT id, amount * 100 AS amount FROM orders"))
    assert akili("bump", repository).out == "totals 1.0.0 -> 1.0.1\n"
    assert (commit_and_run("pull_request").returncode, "range_amount" in summary.read_text().replace("\\", "")) == (
        1,
        True,
    )

    (repository / "products/totals/logic/transform.sql").write_text("SELECT id, amount * 2 AS amount FROM orders")
    shell("rm -r products/spare")
    assert (mended := commit_and_run("pull_request")).returncode == 0, mended
    assert "sales.spare" in summary.read_text().replace("\\", "")

    Team.objects.update(requires_approval=True)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(commit_and_run, "push")
        wait_until(lambda: job.done() or Deployment.objects.filter(status="awaiting_approval").exists(), timeout=120)
        [waiting] = akili("approvals", "list", "--json").json
        assert "+SELECT id, amount * 2" in akili("approvals", "show", waiting["id"]).out
        assert akili("approvals", "approve", waiting["id"]).code == 0
    assert job.result().returncode == 0, job.result()
    assert mesh["totals"].rows() == [{"id": 1, "amount": 10}]
    assert mesh["totals"].table.version.commit == shell("git rev-parse HEAD").stdout.strip()
