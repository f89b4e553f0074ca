"""The wizard and the editor, over HTTP on a running stack: from a messy CSV file to published rows."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable

import django
import urllib3

from benchmarks.harness import ReportRow, Timing, measure, options, report, stack


def messy_csv(rows: int) -> bytes:
    """A title, semicolons, decimal commas, day-first dates and NA, as a spreadsheet saves them."""
    chance = random.Random(0)
    lines = ["Berth calls", "", " Call ID ;Day;Pier;Status;Fee (EUR)"]
    for number in range(rows):
        fee = "NA" if number % 17 == 0 else f"{chance.randrange(900)},{chance.randrange(100):02}"
        day = f"{chance.randint(1, 28):02}.{chance.randint(1, 12):02}.2026"
        lines.append(f"{number + 1};{day};Pier {chance.randrange(40)};{chance.choice(['open', 'paid'])};{fee}")
    return "\r\n".join(lines).encode("utf-8-sig")


def until(done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def main() -> None:
    given = options(__doc__)
    with stack() as (running, client):
        django.setup()
        from django.conf import settings

        from tenants.addresses import with_tenant, without_tenant
        from tenants.models import Member, Tenant
        from tenants.scoping import in_tenant
        from tests.support.web import signed_in

        with in_tenant(tenant := Tenant.objects.get()):
            session = signed_in(Member.objects.get()).cookies[settings.SESSION_COOKIE_NAME]
        csrf = "a" * 32
        cookies = f"{session.key}={session.value}; {settings.CSRF_COOKIE_NAME}={csrf}"
        browser = urllib3.PoolManager(headers={"Cookie": cookies, "X-CSRFToken": csrf})

        def ask(method: str, address: str, **sent: object) -> urllib3.BaseHTTPResponse:
            answer = browser.request(
                method, running.url + with_tenant(without_tenant(address), tenant.slug), redirect=False, **sent
            )
            assert answer.status < 400, (address, answer.status)
            return answer

        def post(address: str, **sent: object) -> str:
            return ask("POST", address, **sent).headers["Location"]

        count, steps = round(2000 * given.scale), defaultdict(list)

        def walk(name: str, timings: dict[str, list[float]], *, deploy: bool = True) -> str:
            start = last = time.perf_counter()

            def done(step: str) -> None:
                nonlocal last
                timings[step].append(-last + (last := time.perf_counter()))

            identity = {"domain": "harbour", "owner": "platform-team", "classification": "internal"}
            proposal = post("/new/file", fields=identity | {"file": (f"{name}.csv", messy_csv(count))})
            until(lambda: b"What should a later file do?" in ask("GET", proposal).data)
            post(proposal, fields={"confirm": "", "later_files": "replace"})
            until(lambda: ask("GET", proposal).status == 302)
            ask("GET", draft := proposal.removesuffix("/proposal"))
            done(f"a file of {count:,} rows to its proposal in the editor")
            post(f"{draft}/preview")
            until(lambda: b"A run would publish" in ask("GET", draft).data)
            done("its preview")
            if deploy:
                ask("GET", plan := post(f"{draft}/plan"))
                done("its plan")
                post(f"{plan}/deploy")
                until(lambda: any(run["rows"] == count for run in client.get("/runs") if run["product"].endswith(name)))
                done("its deploy and first publish")
                timings["all of these"].append(last - start)
            return draft

        draft = walk("kept", defaultdict(list), deploy=False)
        for number in range(given.repeat):
            walk(f"calls-{number}", steps)
        rows = [ReportRow(step, Timing(seconds, 0)) for step, seconds in steps.items()]

        path, edits = "logic/transform.sql", itertools.count()
        texts = [ask("GET", f"{draft}/files").json()["files"][path]]

        def save() -> None:
            texts.append(f"{texts[0]}-- {next(edits)}\n")
            assert (
                ask("POST", f"{draft}/files", json={path: {"was": texts[-2], "now": texts[-1]}}).json()["problems"]
                == []
            )

        times = 10 * given.repeat
        rows.append(ReportRow("saving and validating an edit", measure(save, repeat=times), target="100 ms", p95=True))
        for label, address in [("the editor", draft), ("the list of drafts", "/drafts"), ("the wizard", "/new/file")]:
            timing = measure(lambda address=address: ask("GET", address), repeat=times)
            rows.append(ReportRow(label, timing, target="100 ms", p95=True))
    report("The wizard and the editor (medians for the steps, p95 for the pages)", rows)


if __name__ == "__main__":
    main()
