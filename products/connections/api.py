from datetime import datetime

from ninja import Query, Router, Status
from pydantic import BaseModel, Field, JsonValue

from products.connections import actions, gallery
from products.connections.models import Connection
from products.connections.queries import connections, connector_types, get_connection, uses_of, visible_config
from tenants.classification import Classification
from tenants.models import Member
from tenants.queries import teams_named
from tenants.web.envelope import Data, Page, Paging, RequestBody, ResponseBody, paginate
from tenants.web.request import MemberRequest

router = Router(tags=["connections"])


class ConnectionOut(BaseModel):
    name: str
    connector_type: str
    config: dict[str, object] | None = Field(description="For admins only, and never with its secrets.")
    secrets_changed_at: datetime | None
    classification: str
    teams: list[str] = Field(description="The teams that may use it, unless `all_teams` is true.")
    all_teams: bool
    health: str = Field(description="unknown, healthy or down.")
    health_message: str | None = Field(description="For admins only.")
    checked_at: datetime | None


class StepOut(ResponseBody):
    name: str = Field(description="name, connect, sign_in, rights or capture.")
    title: str
    status: str = Field(description="passed, warning, failed or skipped.")
    message: str
    fix: str


class ConnectionDetail(ConnectionOut):
    products: list[str]
    steps: list[StepOut] | None = Field(description="Of its last test. For admins only.")


class SourceOut(ResponseBody):
    name: str = Field(description="Its `connector_type`. Empty for a way to add sources, such as Singer taps.")
    label: str
    status: str = Field(description="installed, available or broken.")
    summary: str
    strategies: list[str]
    install: str = Field(description="The command by which an operator adds one that is available.")
    problem: str | None = Field(description="Why one is broken. For admins only.")


class Trial(BaseModel):
    ok: bool
    message: str
    steps: list[StepOut]


class NewConnection(RequestBody):
    name: str
    connector_type: str = Field(description=", ".join(connector_types()))
    config: dict[str, JsonValue]
    classification: Classification = Classification.INTERNAL
    teams: list[str] = Field([], description="With none, and without `all_teams`, no team may use it yet.")
    all_teams: bool = Field(False, description="Only for a public or internal connection.")


class Changes(RequestBody):
    config: dict[str, JsonValue] | None = Field(None, description="Only the keys to change. Null resets one.")
    classification: Classification | None = None
    teams: list[str] | None = Field(None, description="Replaces the list, or `all_teams`. An empty list closes it.")
    all_teams: bool | None = None
    force: bool = Field(False, description="Take it from a team even though that team's live products read it.")


def describe(connection: Connection, member: Member) -> ConnectionOut:
    return ConnectionOut(
        name=connection.name,
        connector_type=connection.connector_type,
        config=visible_config(connection, to=member),
        secrets_changed_at=connection.secrets_changed_at,
        classification=connection.classification,
        teams=sorted(team.slug for team in connection.teams.all()),
        all_teams=connection.all_teams,
        health=connection.health,
        health_message=connection.health_message if member.is_admin else None,
        checked_at=connection.checked_at,
    )


@router.get("/connector-types", response=Data[list[SourceOut]])
def list_connector_types(request: MemberRequest) -> Data[list[SourceOut]]:
    """The sources that are installed, and those that an operator can add."""
    hidden = {} if request.member.is_admin else {"problem": None}
    return Data(data=[SourceOut.of(source).model_copy(update=hidden) for source in gallery.sources()])


@router.get("/connections", response=Page[ConnectionOut])
def list_connections(request: MemberRequest, paging: Query[Paging]) -> Page[ConnectionOut]:
    return paginate(connections(), paging, lambda connection: describe(connection, request.member))


@router.post("/connections", response={201: Data[ConnectionOut]})
def create_connection(request: MemberRequest, new: NewConnection) -> Status[Data[ConnectionOut]]:
    connection = actions.create_connection(
        new.name,
        new.connector_type,
        new.config,
        classification=new.classification,
        teams=teams_named(new.teams, field="teams"),
        all_teams=new.all_teams,
        actor=request.member,
    )
    return Status(201, Data(data=describe(connection, request.member)))


@router.get("/connections/{name}", response=Data[ConnectionDetail])
def show_connection(request: MemberRequest, name: str) -> Data[ConnectionDetail]:
    connection = get_connection(name)
    products = sorted({binding.table.product.full_name for binding in uses_of(connection)})
    steps = list(map(StepOut.of, connection.steps)) if request.member.is_admin else None
    return Data(data=ConnectionDetail(**dict(describe(connection, request.member)), products=products, steps=steps))


@router.patch("/connections/{name}", response=Data[ConnectionOut])
def update_connection(request: MemberRequest, name: str, changes: Changes) -> Data[ConnectionOut]:
    """To rotate a secret, send it alone. A change of address needs the secrets again."""
    connection = actions.update_connection(
        get_connection(name),
        config=changes.config,
        classification=changes.classification,
        teams=None if changes.teams is None else teams_named(changes.teams, field="teams"),
        all_teams=changes.all_teams,
        force=changes.force,
        actor=request.member,
    )
    return Data(data=describe(connection, request.member))


@router.delete("/connections/{name}", response={204: None})
def delete_connection(request: MemberRequest, name: str) -> None:
    actions.delete_connection(get_connection(name), actor=request.member)


@router.post("/connections/{name}/test", response=Data[Trial])
def try_connection(request: MemberRequest, name: str) -> Data[Trial]:
    connection = actions.try_connection(get_connection(name), actor=request.member)
    ok, steps = connection.health == Connection.Health.HEALTHY, list(map(StepOut.of, connection.steps))
    return Data(data=Trial(ok=ok, message=connection.health_message, steps=steps))
