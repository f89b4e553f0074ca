from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from tenants.models.tenant import TenantModel

INVITATION_LIFETIME = timedelta(days=7)


class User(AbstractBaseUser):
    """An account that can sign in, shared by all tenants. Roles and teams belong to its Member in each tenant."""

    email = models.EmailField(unique=True)
    name = models.CharField(max_length=200, blank=True)
    is_operator = models.BooleanField(default=False)

    objects = BaseUserManager()

    USERNAME_FIELD = "email"

    def __str__(self) -> str:
        return self.email

    @property
    def confirmed_by_provider_at(self) -> datetime | None:
        """The last sign-in of someone who has no password, and so can only have come through single sign-on."""
        return None if self.has_usable_password() else self.last_login


class Team(TenantModel):
    slug = models.SlugField(max_length=63)
    description = models.CharField(max_length=500, blank=True)
    # Groups at the identity provider. If any is given, each sign-in through it decides who is in the team.
    oidc_groups = ArrayField(models.CharField(max_length=200), default=list, blank=True)
    requires_approval = models.BooleanField(default=False, db_default=False)  # of each deploy, by a second person

    class Meta:
        ordering = ["slug"]
        constraints = [models.UniqueConstraint(fields=["tenant", "slug"], name="one_team_for_a_slug")]

    def __str__(self) -> str:
        return self.slug


class Role(models.TextChoices):
    VIEWER = "viewer"
    DEVELOPER = "developer"
    ADMIN = "admin"
    AUDITOR = "auditor"


BUILDING_ROLES = (Role.DEVELOPER, Role.ADMIN)


class Member(TenantModel):
    """A person's or a service's membership of one tenant. It is never deleted, since the audit log refers to it."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    role = models.CharField(choices=Role, default=Role.VIEWER)
    teams = models.ManyToManyField(Team, related_name="members", blank=True)
    service = models.BooleanField(default=False)
    added_at = models.DateTimeField(default=timezone.now)
    removed_at = models.DateTimeField(null=True, blank=True)
    # The digest of the pending invitation's secret. The person cannot enter this tenant until it is accepted.
    invitation = models.CharField(blank=True, db_index=True)
    invited_at = models.DateTimeField(null=True, blank=True)

    # Set by the query that finds a request's member, which saves each access check a query of its own.
    loaded_team_ids: list[int] | None = None

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_member_for_a_user")]

    def __str__(self) -> str:
        return self.email

    @property
    def email(self) -> str:
        return self.user.email

    @property
    def team_ids(self) -> list[int]:
        if self.loaded_team_ids is not None:
            return self.loaded_team_ids
        return list(Member.teams.through.objects.filter(member=self).values_list("team", flat=True))

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_auditor(self) -> bool:
        return self.role == Role.AUDITOR

    @property
    def is_read_only(self) -> bool:
        """Whether their role or the tenant's state refuses their changes, so that pages should offer none."""
        return self.is_auditor or not self.tenant.is_active

    @property
    def can_build(self) -> bool:
        """Whether the role allows making products at all. `roles.can_develop` says for which teams."""
        return self.role in BUILDING_ROLES

    @property
    def can_audit(self) -> bool:
        """Whether the role allows reading the audit log, the access history and the list of people."""
        return self.is_admin or self.is_auditor

    @property
    def is_operator(self) -> bool:
        # Any admin can add a service with the operator's address and make its tokens, so a service is never an
        # operator.
        return self.user.is_operator and not self.service

    @property
    def tokens_pause_at(self) -> datetime | None:
        """When their tokens stop working unless they sign in through the identity provider again."""
        confirmed_at = None if self.service else self.user.confirmed_by_provider_at
        return confirmed_at + settings.OIDC_TOKEN_LIFE if confirmed_at else None

    @property
    def status(self) -> str:
        if self.removed_at:
            return "removed"
        if self.invitation and self.invited_at and self.invited_at + INVITATION_LIFETIME <= timezone.now():
            return "expired"
        return "invited" if self.invitation else "active"
