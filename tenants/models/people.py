import hashlib
import secrets

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager
from django.db import models

from tenants.models.tenant import TenantModel


class User(AbstractBaseUser):
    """A person or a service, across tenants. What they may do is their Member's business."""

    email = models.EmailField(unique=True)
    name = models.CharField(max_length=200, blank=True)
    is_operator = models.BooleanField(default=False)

    objects = BaseUserManager()

    USERNAME_FIELD = "email"

    def __str__(self) -> str:
        return self.name or self.email


class Team(TenantModel):
    slug = models.SlugField(max_length=63)

    class Meta:
        ordering = ["slug"]
        constraints = [models.UniqueConstraint(fields=["tenant", "slug"], name="one_team_for_a_slug")]

    def __str__(self) -> str:
        return self.slug


class Role(models.TextChoices):
    VIEWER = "viewer"
    DEVELOPER = "developer"
    ADMIN = "admin"


class Member(TenantModel):
    """A user's place in one tenant. Members are never deleted, so that history keeps its actors."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    role = models.CharField(choices=Role, default=Role.VIEWER)
    teams = models.ManyToManyField(Team, related_name="members", blank=True)
    service = models.BooleanField(default=False)
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_member_for_a_user")]

    def __str__(self) -> str:
        return str(self.user)


class Token(TenantModel):
    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(unique=True)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def new_secret() -> str:
        return f"akt_{secrets.token_urlsafe(32)}"

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()
