"""Takes the manual's pictures from the demo. Run it with `make screenshots`."""

import re
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from engine.manifests import read_folder
from portal.local.demo import DATA, EXAMPLES, REPLAYED_DAYS
from tests.docs.tables import DOCS
from tests.support.chromium import TIMEOUT_MS, find_chromium, launch
from tests.support.stack import LocalStack

IMAGES = DOCS / "images"
WIDTH, HEIGHT, MARGIN = 1280, 800, 24

PAGES = {
    "alerts": "/notifications",
    "search": "/products?q=delays",
    "use-this-data": "/products/operations/route-delays/use",
    "stores": "/products/operations/route-delays/stores",
    "access": "/products/reference/aircraft/access",
    "access-history": "/products/reference/aircraft/access/history",
    "members": "/members",
    "runs": "/runs",
}
SERVICES = {"dashboards": "flight-ops", "forecasts": "meteorology", "register-sync": "reference-data"}
TAKINGS = """\
Ort;Tag;Betrag
Köln;13.10.2026;1.200,50
Ulm;14.10.2026;22,25
Bonn;15.10.2026;310,00
Kiel;16.10.2026;87,10
Gesamt;;1.619,85
"""
QUERY = """\
SELECT origin, count(*) AS routes, sum(flights) AS flights
FROM route_delays
GROUP BY origin
ORDER BY flights DESC"""


class Tour:
    """A signed-in browser page, with a method for each picture that needs more than an address."""

    def __init__(self, stack, page):
        self.stack, self.page, self.api = stack, page, stack.client()

    def take_all(self):
        self.add_members()
        self.sign_in()
        for name, path in PAGES.items():
            self.page.goto(path)
            self.save(name)
        self.lineage()
        self.connection()
        self.failed_run()
        self.workbench()
        self.wizard()
        self.editor()
        self.plan()
        self.preview()
        self.approval()
        self.monitors()
        self.handover()
        self.erasure()
        self.rejected_batch()  # last, because it makes other products stale

    def add_members(self):
        commands = [("add", "analyst@example.com", "--role=developer", "--team=flight-ops")]
        commands += [("add", f"{name}@example.com", "--service", f"--team={team}") for name, team in SERVICES.items()]
        for command in commands:
            done = self.stack.akili("member", *command)
            assert done.code == 0, done

    def sign_in(self):
        self.page.goto("/")
        self.page.get_by_label("Email").fill("admin@example.com")
        self.page.get_by_label("Password").fill(self.stack.password)
        self.press("Sign in")
        self.page.wait_for_url("**/t/default/**")

    def lineage(self):
        self.page.goto("/products/operations/storm-briefing/lineage?hops=3")
        self.save("lineage", whole_window=True)

    def connection(self):
        self.api.post("/connections/fleet-register/test")
        self.page.goto("/connections/fleet-register")
        self.save("connection")

    def failed_run(self):
        run = next(self.api.each("/products/hourly-weather/runs"))
        self.page.goto(f"/runs/{run['id']}")
        self.save("failed-run")

    def workbench(self):
        self.page.goto(f"/workbench?{urlencode({'sql': QUERY})}")
        self.press("Run")
        self.wait_for("3 rows")
        self.save("workbench")

    def wizard(self):
        self.page.goto("/new/file")
        file = {"name": "takings.csv", "mimeType": "text/csv", "buffer": TAKINGS.encode()}
        self.page.locator("input[type=file]").set_input_files(file)
        self.page.get_by_label("Domain").fill("sales")
        self.press("Propose a product")
        self.wait_for("Which rows are not data?")
        self.save("wizard")

    def editor(self):
        self.page.goto("/products/operations/route-delays")
        self.press("Edit")
        self.press("Code")
        self.page.get_by_role("tab", name="transform.sql").click()
        sql = (EXAMPLES / "operations" / "route-delays" / "logic" / "transform.sql").read_text()
        self.page.locator(".cm-content").fill(sql.replace("airports.name", "airports.nmae"))
        self.wait_for("Did you mean")
        self.page.locator("h1").click()
        self.save("editor")

    def monitors(self):
        """The replay is made only now, so that its runs do not fill the other pictures."""
        for command in (("deploy", EXAMPLES / "replay"), ("backfill", "flights-replay", *REPLAYED_DAYS, "--wait")):
            assert self.stack.akili(*command).code == 0
        self.api.poll("/products/flights-replay/monitors", until=lambda found: REPLAYED_DAYS[-1] in str(found))
        self.page.goto("/products/operations/flights-replay/quality?monitor=null_share:departure_delay#monitors")
        self.page.locator("#monitors .main-svg").first.wait_for()
        self.page.locator("#monitors").screenshot(path=IMAGES / "monitors.png", animations="disabled")

    def plan(self):
        """A new major version, which renames the column `airline`."""
        folder = EXAMPLES / "reference" / "airlines"
        files = {}
        for path in [*folder.glob("*.yaml"), *folder.glob("logic/*")]:
            text = path.read_text().replace("version: 1.0.0", "version: 2.0.0")
            files[str(path.relative_to(folder))] = re.sub(r"\bairline(?=[,\]]|$)", "brand", text, flags=re.M)
        plan = self.api.post("/plans", {"products": [{"files": files}]})
        self.page.goto(f"/plans/{plan['id']}")
        self.save("plan")

    def preview(self):
        """A percentage that has lost its factor of 100."""
        files = dict(read_folder(EXAMPLES / "operations" / "route-delays"))
        files["logic/transform.sql"] = files["logic/transform.sql"].replace("100 * ", "")
        made = self.api.post("/previews", {"products": [{"files": files}]})
        self.api.poll(f"/previews/{made['id']}", until=lambda seen: seen["ended_at"])
        self.page.goto(f"/previews/{made['id']}")
        self.save("preview")

    def approval(self):
        """A service asks, as CI would."""
        self.stack.akili("member", "add", "ci@example.com", "--service", "--role=developer", "--team=reference-data")
        token = self.api.post("/members/ci@example.com/tokens", {"name": "ci"})["token"]
        folder = shutil.copytree(EXAMPLES / "reference" / "airlines", self.stack.home.with_name("airlines"))
        with (folder / "logic" / "transform.sql").open("a") as sql:
            sql.write("-- Names are as the carriers file them.\n")
        self.api.patch("/teams/reference-data", {"requires_approval": True})
        self.stack.akili("bump", folder)
        asked = self.stack.akili(
            "deploy", folder, "--no-wait-for-approval", "--json", AKILI_TOKEN=token, AKILI_URL=self.stack.url
        )
        self.page.goto(f"/deployments/{asked.json['id']}")
        self.save("approval")
        self.api.patch("/teams/reference-data", {"requires_approval": False})

    def handover(self):
        self.page.goto("/teams/reference-data/handover")
        self.page.get_by_label("Team that takes over").select_option("meteorology")
        self.press("Preview")
        self.wait_for("Who gains and loses access")
        self.save("handover")

    def erasure(self):
        self.page.goto("/products/reference/aircraft/history/erasures/new")
        self.page.get_by_label("Value").fill("N14228")
        self.page.get_by_label("Reason").fill("Ticket 5521")
        self.press("Show what it touches")
        self.wait_for("Stored inputs and products")
        self.save("erasure")

    def rejected_batch(self):
        renamed = self.stack.home.with_name("airlines.csv")
        renamed.write_text((DATA / "airlines.csv").read_text().replace("name", "carrier_name", 1))
        self.stack.akili("upload", "airlines", "airline-list", renamed, "--wait")
        self.page.goto("/products/reference/airlines/inputs")
        self.wait_for("Map the new name")
        self.save("rejected-batch")

    def press(self, name):
        button, link = (self.page.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
        button.or_(link).click()

    def wait_for(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=TIMEOUT_MS)

    def save(self, name, *, whole_window=False):
        """By default the picture has only the page's content: no sidebar, and no empty space below."""
        self.page.mouse.move(0, 0)
        self.page.wait_for_load_state("networkidle")
        main, last = (self.page.locator(part).last.bounding_box() for part in ("main", "main > :visible"))
        content = {**main, "height": min(last["y"] + last["height"] + MARGIN, HEIGHT) - main["y"]}
        self.page.screenshot(path=IMAGES / f"{name}.png", clip=None if whole_window else content, animations="disabled")


def main():
    if find_chromium() is None:
        raise SystemExit("Chromium is not on PATH.")
    with tempfile.TemporaryDirectory() as folder, LocalStack(Path(folder) / "home", "--demo", "--no-replay") as stack:
        stack.wait_for_demo()
        with sync_playwright() as playwright:
            page = launch(playwright).new_page(base_url=stack.url, viewport={"width": WIDTH, "height": HEIGHT})
            Tour(stack, page).take_all()


if __name__ == "__main__":
    main()
