"""Long lists: of grants, audit entries, terms and saved queries."""

import re
import secrets
from collections.abc import Iterator

from benchmarks.data.routes import Portal, Work
from benchmarks.scenarios.clinic import product


def access_history(portal: Portal, name: str, size: int) -> Iterator[Work]:
    """Of a product that this many people have been granted, half of them no longer."""
    portal.deploy(product(name, classification="confidential"))
    for number in range(size):
        member = {"email": f"a{number:05}-{name}@example.com", "role": "viewer", "service": True}
        grant = {"user": portal.api.post("/members", member)["email"], "row_filter": f"fee > {number}"}
        made = portal.api.post(f"/products/{name}/grants", grant)
        if number % 2:
            portal.api.delete(f"/grants/{made['id']}")
    page, api, since = f"/products/sales/{name}/access", f"/products/{name}", "2020-01-01T00:00"
    history = f"{page}/history?since={since}", f"{api}/readers?since={since}Z", f"grant readers {name} --since {since}Z"
    yield portal.reading("who can read it", page, f"{api}/readers", f"grant readers {name}", shows=name)
    yield portal.reading("who could read it", *history, shows="a00001-")
    as_csv = f"{page}/history/export?since={since}", f"{history[1]}&format=csv", f"{history[2]} --export -"
    yield portal.reading("the same as CSV", *as_csv, shows=f"a{size - 1:05}-{name}@")
    yield portal.reading("its ended grants", f"{page}/ended", f"{api}/grants?ended=true", f"grant list {name}")
    yield portal.reading("its audit log", f"{page}/audit", f"{api}/audit", f"audit --product {name}", shows="grant")
    exports = f"{page}/audit/export", f"{api}/audit/export", f"audit --product {name} --export -"
    yield portal.reading("the same, exported", *exports, shows="grant.revoked")


def glossary(portal: Portal, name: str, size: int) -> Iterator[Work]:
    """Of this many terms, with one that is tied to as many columns."""
    portal.deploy(product(name, columns={f"c{n}": "integer" for n in range(size)}))
    tied, terms = [f"{name}.c{n}" for n in range(size)], []

    def term(**fields: object) -> dict[str, object]:
        terms.append(f"{name} {secrets.token_hex(4)}")
        return {"name": terms[-1], "definition": "What the *tills* took.", **fields}

    for column in tied:
        portal.api.post("/glossary", term(columns=[column], synonyms=[f"takings {column}"]))
        portal.api.post("/saved-queries", {"title": column, "sql": f"SELECT {column} FROM {name}", "shared": True})
    yield Work(
        "saving a term",
        page=lambda: re.fullmatch(r"/glossary/\d+", portal.submit("/glossary/new", **term(columns="\n".join(tied))))[0],
        api=lambda: portal.api.post("/glossary", term(columns=tied)),
    )
    last = portal.api.post("/glossary", term(columns=tied))["id"]
    yield portal.reading("the term", f"/glossary/{last}", shows=tied[-1].rpartition(".")[2])
    yield portal.reading("the glossary", "/glossary", "/glossary?limit=100")
    search = f"/products?q=takings+{tied[1]}"
    yield portal.reading("a search for a synonym", search, search, f"search takings-{tied[1]}", shows=name)
    yield portal.reading("saved queries", "/workbench/saved", "/saved-queries?limit=100")
