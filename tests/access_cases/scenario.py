"""The data behind the access cases: a confidential and a restricted product, with runs and canary values."""

from dataclasses import dataclass

from products.access.actions import grant_access
from products.registry.queries import find_product, table_of
from products.runs.models import Run
from tenants.models import Member, Role, Team
from tenants.scoping import in_tenant
from tests.support.mesh import Mesh
from tests.support.people import add_to_current_tenant, make_member, make_tenant
from tests.support.products import check, deploy, product

PRODUCTS = {"confidential": "salaries", "restricted": "diagnoses"}

# An answer that holds one of these has shown a row, a hidden column, or something of this tenant.
CANARY_CELLS = {level: f"cell-of-{level}" for level in PRODUCTS}
CANARY_COLUMNS = {"confidential": "paycolumn", "restricted": "hiddencolumn"}
CANARY_DESCRIPTION = "Known only inside this tenant."


@dataclass(frozen=True)
class Scenario:
    """The shared tenant's data, with one of its two products as the subject."""

    level: str
    cast: dict[str, Member]
    mask: str | None = None  # of the canary column

    @property
    def name(self):
        return PRODUCTS[self.level]

    @property
    def column(self):
        return CANARY_COLUMNS[self.level]

    @property
    def owner(self):
        return self.cast["owner"]

    @property
    def product(self):
        return find_product(self.name)

    @property
    def table(self):
        return table_of(self.product)

    @property
    def published(self):
        """The newest run that published. Its warning check failed, with a sample."""
        return Run.objects.filter(table=self.table, status="succeeded").latest("pk")

    @property
    def crashed(self):
        """A run whose error quotes a cell."""
        return Run.objects.get(table=self.table, status="failed")

    @property
    def blocked(self):
        """The last run. A blocking check failed in it, and holds the product below."""
        return Run.objects.get(table=self.table, status="check_failed")

    def files(self, version="1.2.0"):
        """The files of a later version."""
        return files_of(self.level, version, self.mask)


def canary_column(mask):
    return {"type": "string", "mask": mask} if mask else "string"


def files_of(level, version, mask=None):
    column = CANARY_COLUMNS[level]
    return product(
        PRODUCTS[level],
        columns={"id": "integer", "day": "date", "amount": "integer", column: canary_column(mask)},
        sql=f"SELECT id, day, CAST(amount AS BIGINT) AS amount, {column} FROM rows",
        checks=[
            check("accepted_values", "is_usual", severity="warn", column=column, values=["usual"]),
            check("range", "is_small", column="amount", max=100),
        ],
        endpoints=[
            {"type": "lookup", "config": {"index_columns": [column]}},
            {"type": "timeseries", "config": {"time_column": "day"}},
            {"type": "realtime", "config": {"key_template": "row:{id}", "ttl": "1h", "include_columns": [column]}},
        ],
        classification=level,
        description=CANARY_DESCRIPTION,
        version=version,
    )


def populate(work, mask=None):
    """Fill the tenant in scope, and return the cast."""
    cast = {
        "owner": make_member(Role.DEVELOPER, "platform-team"),
        "teammate": make_member(Role.VIEWER, "platform-team"),
        "granted": make_member(Role.DEVELOPER, "analysts"),
        "named": make_member(Role.VIEWER, "auditors"),
        "teamless": make_member(Role.VIEWER),
        "admin": make_member(Role.ADMIN, "office"),
        "auditor": make_member(Role.AUDITOR, "office"),
        "operator": make_member(Role.ADMIN, "office"),
    }
    cast["operator"].user.is_operator = True
    cast["operator"].user.save()
    with in_tenant(make_tenant()):
        cast["stranger"] = make_member(Role.ADMIN, "elsewhere")

    mesh = Mesh(cast["owner"], work)
    for level, name in PRODUCTS.items():
        column, cell = CANARY_COLUMNS[level], CANARY_CELLS[level]
        below = product(
            f"{name}-report",
            inputs=[name],
            columns={"id": "integer", column: canary_column(mask)},
            classification=level,
        )
        mesh.deploy(files_of(level, "1.0.0", mask), below)
        subject = mesh.deploy(files_of(level, "1.1.0", mask))
        for amount, status in ((1, "succeeded"), (2, "succeeded"), (cell, "failed"), (900, "check_failed")):
            run = subject.upload(f"id,day,amount,{column}\n1,2026-01-01,{amount},{cell}\n")
            assert run.status == status, run.error
        grant_access(subject.product, cast["named"], actor=cast["owner"])
    grant_access(mesh["salaries"].product, Team.objects.get(slug="analysts"), actor=cast["owner"])
    work()
    return cast


def make_twin(cast):
    """Another tenant, with the same people in the same teams, and products of the same names."""
    teams = {role: [team.slug for team in member.teams.all()] for role, member in cast.items() if role != "stranger"}
    with in_tenant(twin := make_tenant()):
        twins = {role: add_to_current_tenant(cast[role], *slugs) for role, slugs in teams.items()}
        deploy(*(files_of(level, "1.1.0") for level in PRODUCTS), actor=twins["owner"])
    return twin
