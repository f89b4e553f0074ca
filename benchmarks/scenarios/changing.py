"""Writing, importing and changing products."""

import itertools
import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.data.routes import Portal, Work
from benchmarks.scenarios.clinic import COLUMNS, product, visits_file, write


def jinja(portal: Portal, name: str, size: int) -> Iterator[Work]:
    macros = {"macros/fees.sql": "{% macro fees(n) %}sum(fee) FILTER (clinic LIKE '% {{ n }}'){% endmacro %}"}
    sql = "SELECT seen{% for n in range(20) %}, {{ fees(n) }} AS fee_{{ n }}{% endfor %} FROM "
    columns = {"seen": "date"} | {f"fee_{n}": "float" for n in range(20)}
    folder, edits, sent = portal.folder / name, itertools.count(), []
    fixture = visits_file(portal, 20).read_text()

    def edit() -> None:
        """So that no rendering is a cached one."""
        logic = f"{sql}{name} GROUP BY seen -- {next(edits)}"
        fields = {"inputs": [name], "columns": columns, "files": macros}
        sums = {f"{name}-{n}": product(f"{name}-{n}", sql=f"{logic} {n}", **fields) for n in range(size)}
        sent[:] = write(folder, {name: product(name, files={"tests/fixtures/rows.csv": fixture}), **sums})

    yield Work("validating SQL with Jinja", before=edit, command=lambda: portal.command("validate", folder))
    yield Work(
        "planning it",
        before=edit,
        api=lambda: sent.append(portal.api.post("/plans", {"products": sent})),
        command=lambda: portal.command("plan", folder),
    )
    yield Work("`akili test`", command=lambda: portal.command("test", folder))
    yield Work("`akili update-schema`", before=edit, command=lambda: portal.command("update-schema", folder))


def dbt_import(portal: Portal, name: str, size: int) -> Iterator[Work]:
    from tests.support import dbt

    nodes = [dbt.node("seed", name, types=dbt.CALLS, original_file_path="seeds/calls.csv")]
    for number in range(size):
        above = f"model.{name}_{(number - 1) // 3}" if number else f"seed.{name}"
        nodes.append(dbt.node("model", f"{name}_{number}", f"select ship_id, hours + 1 as hours from <{above}>"))
        nodes.append(dbt.generic_test("not_null", f"model.{name}_{number}", "hours"))
    project, out = dbt.write_project(portal.folder / name, nodes), portal.folder / f"{name}-products"
    yield Work(
        "`akili import dbt`",
        before=partial(shutil.rmtree, out, ignore_errors=True),
        command=lambda: portal.command("import", "dbt", project, out),
    )
    yield Work(
        "deploying it, with its seed, and running it",
        check=lambda: portal.count(f"{name}_{size - 1}") == 4,
        once=True,
        command=lambda: portal.command("deploy", out, "--run"),
    )


def changing_a_graph(portal: Portal, name: str, size: int) -> Iterator[Work]:
    """A product with this many below it, in a tree."""
    below = [f"{name}-{n}" for n in range(size)]
    readers = {each: product(each, inputs=[below[(n - 1) // 3] if n else name]) for n, each in enumerate(below)}
    portal.deploy(product(name), *readers.values())
    portal.upload(name, visits_file(portal, 500))
    folder, page, api = portal.folder / name, f"/products/sales/{name}", f"/products/{name}"
    edits, sent, plans = itertools.count(1), [], []

    def edit(**fields: object) -> None:
        sql = f"SELECT * REPLACE (fee + {(number := next(edits))} AS fee) FROM rows"
        sent[:] = write(folder, {name: product(name, sql=sql, version=f"1.{number}.0", **fields)})
        plans.append(portal.api.post("/plans", {"products": sent})["id"])

    yield Work(
        "a preview",
        before=edit,
        page=lambda: portal.submit(f"/plans/{plans[-1]}/preview"),
        api=lambda: portal.api.post("/previews", {"products": sent}),
        command=lambda: portal.command("preview", folder),
    )
    preview = f"/previews/{portal.api.get(f'/plans/{plans[-1]}/preview')['id']}"
    yield portal.reading("its report", preview, preview, shows=below[-1])
    yield portal.reading("a column's impact", f"{page}/lineage/columns?column=fee", f"{api}/columns/fee/impact")
    yield portal.reading("its monitors", f"{page}/quality", f"{api}/monitors")
    yield portal.reading("the dashboard", "/quality", "/quality", "dashboard")
    yield Work(
        "running them all",
        api=lambda: portal.api.post("/runs", {"products": [name], "downstream": True}),
        command=lambda: portal.command("run", name, "--downstream", "--wait"),
    )
    yield Work("`akili bump`", before=edit, command=lambda: portal.command("bump", folder))
    masked = COLUMNS | {"note": {"type": "string", "mask": "redact"}}
    yield Work(
        "planning a mask that flows down",
        before=partial(edit, columns=masked),
        page=lambda: portal.page(portal.submit(f"/plans/{plans[-1]}/again")),
        api=lambda: portal.api.post("/plans", {"products": sent}),
        command=lambda: portal.command("plan", folder),
    )
    portal.api.post("/teams", {"slug": name})
    handover = {"to": name, "products": below}
    yield Work(
        "a handover's dry run",
        api=lambda: portal.api.post("/teams/platform-team/handover/preview", handover),
        command=lambda: portal.command(
            "handover", "platform-team", "--to", name, "--dry-run", *(f"--product={each}" for each in below)
        ),
    )
    yield Work("the handover", once=True, api=lambda: portal.api.post("/teams/platform-team/handover", handover))


def versions(portal: Portal, name: str, size: int) -> Iterator[Work]:
    """Of a product with this many columns."""
    author, numbers, waiting = portal.as_new_member("developer", name), itertools.count(), []
    folder, page, api = portal.folder / name, f"/products/sales/{name}", f"/products/{name}"

    def edit() -> list[dict[str, object]]:
        number = next(numbers)
        columns = {f"c{n}": {"type": "integer", "description": f"Edition {number}."} for n in range(size)}
        return write(folder, {name: product(name, columns=columns, owner=name, version=f"1.{number}.0")})

    def deploy(plan: dict[str, str]) -> str:
        return author.api.post(f"/plans/{plan['id']}/deploy")["id"]

    def deploy_edit() -> None:
        waiting.append(deploy(author.api.post("/plans", {"products": edit()})))
        portal.wait()

    deploy_edit(), deploy_edit()
    compare = f"{page}/versions/compare?from=1.0.0&to=1.1.0", f"{api}/versions/1.0.0/diff/1.1.0"
    yield portal.reading("comparing two versions", *compare, f"diff {name} 1.0.0 1.1.0", shows="Edition 1")
    yield Work(
        "restoring a version",
        before=deploy_edit,
        page=lambda: author.submit(f"{author.submit(f'{page}/versions/1.0.0/restore')}/deploy"),
        api=lambda: deploy(author.api.post(f"{api}/versions/1.0.0/restore")),
        command=lambda: author.command("restore-version", name, "1.0.0"),
    )
    first = portal.api.get(f"{api}/versions/1.0.0")["files"]
    yield Work(
        "a rollback",
        before=lambda: (deploy_edit(), write(folder, {name: first})),
        check=lambda: portal.api.get(api)["version"] == "1.0.0",
        api=lambda: deploy(author.api.post("/plans", {"products": [{"files": first}]})),
        command=lambda: author.command("deploy", folder),
    )
    portal.api.patch(f"/teams/{name}", {"requires_approval": True})
    yield Work(
        "approving a deploy",
        before=deploy_edit,
        check=lambda: portal.api.get(f"/deployments/{waiting[-1]}")["status"] == "succeeded",
        page=lambda: portal.submit(f"/deployments/{waiting[-1]}/approve"),
        api=lambda: portal.api.post(f"/deployments/{waiting[-1]}/approve"),
        command=lambda: portal.command("approvals", "approve", waiting[-1]),
    )


def clearances(portal: Portal, name: str, size: int) -> Iterator[Work]:
    """Of this many columns, which another team derives from a masked one."""
    owner, analyst = portal.as_new_member("developer", name), portal.as_new_member("developer", f"{name}-analysts")
    portal.deploy(product(name, columns=COLUMNS | {"note": {"type": "string", "mask": "redact"}}, owner=name))
    owner.api.post(f"/products/{name}/grants", {"team": f"{name}-analysts", "unmask": ["note"]})
    columns = {"visit": "string"} | {f"c{n}": {"type": "integer", "cleared": "A length."} for n in range(size)}
    folder, edits, plans, asked = portal.folder / name, itertools.count(), [], []

    def edit() -> None:
        lengths = ", ".join(f"length(note) + {next(edits)} AS c{n}" for n in range(size))
        fields = {"inputs": [name], "columns": columns, "owner": f"{name}-analysts"}
        files = product(f"{name}-lengths", sql=f"SELECT visit, {lengths} FROM {name}", **fields)
        plans.append(analyst.api.post("/plans", {"products": write(folder, {name: files})})["id"])

    def ask() -> None:
        asked.extend(each["id"] for each in analyst.api.post(f"/plans/{plans[-1]}/clearances"))

    yield Work(
        "asking for clearance",
        before=edit,
        page=lambda: analyst.submit(f"/plans/{plans[-1]}/clearances"),
        api=ask,
        command=lambda: analyst.command("clearance", "request", folder),
    )
    yield owner.reading("the requests", "/clearances", "/clearances", "clearance list", shows=name)
    yield Work(
        "approving one",
        before=lambda: (edit(), ask()),
        page=lambda: owner.submit(f"/clearances/{asked[-1]}/approve"),
        api=lambda: owner.api.post(f"/clearances/{asked[-1]}/approve"),
        command=lambda: owner.command("clearance", "approve", asked[-1]),
    )
