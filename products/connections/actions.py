"""Create, change and test connections. Secrets never appear in a response, an event or a log."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict

import pydantic
from cryptography.fernet import InvalidToken
from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone

from engine.manifests import suggest
from engine.sources import steps
from engine.sources.connectors import Connector
from engine.sources.errors import SourceError
from products.connections.clients import address_guard, open_connector
from products.connections.events import (
    ConnectionCreated,
    ConnectionDeleted,
    ConnectionDown,
    ConnectionRecovered,
    ConnectionUpdated,
)
from products.connections.models import Connection
from products.connections.queries import connections_by_name, connector_types, locked_out_products, uses_of
from tenants.classification import SENSITIVE, Classification
from tenants.errors import Conflict, Invalid
from tenants.locks import lock_tenant
from tenants.models import Member, Team
from tenants.outbox import record_event
from tenants.roles import require_admin
from tenants.validation import SLUG


class WouldStopProducts(Conflict):
    code = "would_stop_products"

    def __init__(self, connection: Connection, products: list[str]) -> None:
        self.products = products
        message = (
            f"This would stop {', '.join(products)}: the owning team could no longer use {connection}. "
            "Keep the team, or force the change."
        )
        super().__init__(message, products=products)


@transaction.atomic
def create_connection(
    name: str,
    connector_type: str,
    config: Mapping[str, object],
    *,
    classification: str = Classification.INTERNAL,
    teams: Iterable[Team] = (),
    all_teams: bool = False,
    actor: Member,
) -> Connection:
    """With neither `teams` nor `all_teams`, it is closed: no team may use it yet."""
    require_admin(actor)
    if not SLUG.fullmatch(name.replace("_", "-")):
        raise Invalid("Use up to 63 lowercase letters, digits and hyphens, with no hyphen first or last.", field="name")
    if connector_type not in (types := connector_types()):
        raise Invalid(
            f"There is no connector type {connector_type}. {suggest(connector_type, types)}", field="connector_type"
        )
    lock_tenant()
    if name in connections_by_name([name]):
        raise Conflict(f"There is already a connection called {name}.", code="name_taken")
    connection = Connection(name=name, connector_type=connector_type, classification=classification)
    _store_config(connection, _validate_config(_load_source(connection), config))
    _save_with_teams(connection, list(teams), all_teams=all_teams)
    record_event(ConnectionCreated(), subject=connection, actor=actor)
    return connection


@transaction.atomic
def update_connection(
    connection: Connection,
    *,
    config: Mapping[str, object] | None = None,
    classification: str | None = None,
    teams: Iterable[Team] | None = None,
    all_teams: bool | None = None,
    force: bool = False,
    actor: Member,
) -> Connection:
    """The keys of `config` replace those stored, and the rest stay: so a secret is rotated by giving it alone.

    Either of `teams` and `all_teams` replaces the other. Locking out a live product's team needs `force`.
    """
    _require_editable(connection, actor)
    lock_tenant()
    connection.refresh_from_db()
    before, secrets_before = _audited_values(connection), _readable_secrets(connection)
    locked_out_before = locked_out_products(connection)

    if config:
        _store_config(connection, _connector_with_changes(connection, config))
    connection.classification = classification or connection.classification
    if all_teams is None:
        all_teams = connection.all_teams and teams is None
    if teams is None:
        teams = [] if all_teams else connection.teams.all()
    _save_with_teams(connection, list(teams), all_teams=all_teams)
    if not force and (stopped := locked_out_products(connection) - locked_out_before):
        raise WouldStopProducts(connection, sorted(stopped))

    after = _audited_values(connection)
    changed = _changed_keys(before, after)
    changed_secrets = _changed_keys(secrets_before, _readable_secrets(connection))
    event = ConnectionUpdated(
        changed=changed + changed_secrets,
        before={name: before.get(name) for name in changed},
        after={name: after.get(name) for name in changed},
        secrets_changed=bool(changed_secrets),
    )
    record_event(event, subject=connection, actor=actor)
    return connection


@transaction.atomic
def delete_connection(connection: Connection, *, actor: Member) -> None:
    _require_editable(connection, actor)
    lock_tenant()
    if users := sorted({str(binding.table.product) for binding in uses_of(connection)}):
        raise Conflict(f"{connection} is in use by {', '.join(users)}.", code="in_use", products=users)
    record_event(ConnectionDeleted(), subject=connection, actor=actor)
    connection.bindings.all().delete()  # those of retired tables
    try:
        connection.delete()
    except ProtectedError:
        message = f"{connection} still has a replication slot, which is dropped once the source can be reached."
        raise Conflict(message, code="in_use") from None


def try_connection(connection: Connection, *, actor: Member) -> Connection:
    require_admin(actor)
    return check_health(connection)


def check_health(connection: Connection) -> Connection:
    try:
        with open_connector(connection) as connector:
            health, message = Connection.Health.HEALTHY, connector.test(address_guard())
            tried = steps.passed(connector.test_steps, message, connector.inspect(address_guard()))
    except SourceError as error:
        health, message = Connection.Health.DOWN, str(error)
        tried = steps.failed(connection.kind.test_steps, error)
    was_down = connection.health == Connection.Health.DOWN
    connection.health, connection.health_message, connection.checked_at = health, message, timezone.now()
    connection.health_steps = [asdict(step) for step in tried]
    with transaction.atomic():
        # Discard the result if the settings were edited during the check.
        same = Connection.objects.filter(
            pk=connection.pk, config=connection.config, sealed_secrets=connection.sealed_secrets
        )
        stored = same.update(
            health=health,
            health_message=message,
            health_steps=connection.health_steps,
            checked_at=connection.checked_at,
        )
        if stored and was_down != (health == Connection.Health.DOWN):
            event = ConnectionRecovered if was_down else ConnectionDown
            record_event(event(connection=connection.name), subject=connection)
    return connection


def _require_editable(connection: Connection, actor: Member) -> None:
    require_admin(actor)
    if connection.is_built_in:
        raise Conflict(f"{connection} is built in, and cannot be changed or deleted.", code="built_in")


def _save_with_teams(connection: Connection, teams: list[Team], *, all_teams: bool) -> None:
    if all_teams and teams:
        raise Invalid("Choose either all teams or some teams by name, not both.", field="all_teams")
    if all_teams and connection.classification in SENSITIVE:
        message = f"A {connection.classification} connection cannot be open to all teams. Name those that may use it."
        raise Invalid(message, field="all_teams")
    connection.all_teams = all_teams
    connection.save()
    connection.teams.set(teams)


def _audited_values(connection: Connection) -> dict[str, object]:
    """All that an edit can change, but for the secrets."""
    return {
        **connection.config,
        "classification": connection.classification,
        "teams": sorted(team.slug for team in connection.teams.all()),
        "all_teams": connection.all_teams,
    }


def _changed_keys(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def _load_source(connection: Connection) -> type[Connector]:
    if problem := connection.plugin_problem:
        raise Invalid(problem, field="connector_type")
    return connection.kind


def _connector_with_changes(connection: Connection, changes: Mapping[str, object]) -> Connector:
    kind, kept = _load_source(connection), _readable_secrets(connection)
    changes = {kind.field_named(name): value for name, value in changes.items()}
    carried = [name for name in kept if name not in changes]
    carried += [name for name, value in connection.config.items() if changes.get(name, value) == value]
    changed = _validate_config(kind, {**connection.config, **kept, **changes}, carried)
    before = connection.config | kept
    after = changed.model_dump(mode="json", exclude=set(kind.secret_fields())) | changed.secrets
    moved = [name for name in kind.address_fields if after.get(name) != before.get(name)]
    if moved and (not_reentered := [name for name in changed.secrets if name in carried]):
        # Or else an admin could learn a secret by pointing the connection at a server of their own.
        raise Invalid(
            f"Enter the {not_reentered[0]} again, since {moved[0]} has changed.", field=f"config.{not_reentered[0]}"
        )
    return changed


def _validate_config(kind: type[Connector], config: Mapping[str, object], carried: Collection[str] = ()) -> Connector:
    """Validate a config. Unused credentials are an error, unless they were `carried` over, which clears them."""
    connector = _parse_config(kind, config)
    blank = {name: kind.model_fields[name].default for name in connector.unused}
    for name, setting in connector.unused.items():
        if getattr(connector, name) != blank[name] and name not in carried:
            message = f"The {name} is sent only with {setting}. Set that, or leave the {name} out."
            raise Invalid(message, field=f"config.{name}")
    return connector.model_copy(update=blank)


def _parse_config(kind: type[Connector], config: Mapping[str, object]) -> Connector:
    try:
        return kind.model_validate(config)
    except pydantic.ValidationError as refusal:
        errors = []
        for error in refusal.errors(include_input=False):
            name = str(error["loc"][0]) if error["loc"] else ""
            message = error["msg"].removeprefix("Value error, ")
            if error["type"] == "extra_forbidden":
                message = f"A {kind.label} connection has no such setting. {suggest(name, kind.model_fields)}"
            errors.append({"field": f"config.{name}".rstrip("."), "message": message, "code": error["type"]})
        raise Invalid(f"{errors[0]['field']}: {errors[0]['message']}", errors=errors) from None


def _store_config(connection: Connection, connector: Connector) -> None:
    connection.config = connector.model_dump(mode="json", exclude=set(connector.secret_fields()))
    if connector.secrets != _readable_secrets(connection) or not connector.secrets:
        connection.seal(connector.secrets)
        connection.secrets_changed_at = timezone.now() if connector.secrets else None
    connection.checked_at = None  # so that the next sweep checks its health


def _readable_secrets(connection: Connection) -> dict[str, str]:
    """Return no secrets if their encryption key was lost, so that an admin can still enter them again."""
    try:
        return connection.unseal()
    except InvalidToken:
        return {}
