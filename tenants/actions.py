from django.db import transaction

from tenants.models import Member, Role, Team, Tenant, Token, User
from tenants.outbox import record_event
from tenants.roles import require_admin
from tenants.scoping import in_tenant


@transaction.atomic
def found_installation(*, email: str, password: str) -> Member:
    """The first start: tenant `default`, team `platform-team`, and an admin in it who is also the operator."""
    user = User(email=email, is_operator=True)
    user.set_password(password)
    user.save()
    tenant = Tenant.objects.create(slug="default", display_name="Default")
    with in_tenant(tenant):
        admin = Member.objects.create(user=user, role=Role.ADMIN)
        record_event("tenant.created", subject=tenant, actor=admin, slug=tenant.slug)
        admin.teams.add(create_team("platform-team", actor=admin))
    return admin


@transaction.atomic
def create_team(slug: str, *, actor: Member) -> Team:
    require_admin(actor)
    team = Team.objects.create(slug=slug)
    record_event("team.created", subject=team, actor=actor, team=slug)
    return team


@transaction.atomic
def create_token(member: Member, *, name: str, actor: Member) -> str:
    """Make a token, and return its secret for the only time."""
    secret = Token.new_secret()
    token = Token.objects.create(member=member, name=name, digest=Token.digest_of(secret), hint=secret[-4:])
    record_event("token.created", subject=token, actor=actor, name=name)
    return secret
