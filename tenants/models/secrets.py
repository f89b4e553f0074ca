import json

from django.db import models

from tenants.encryption import cipher
from tenants.models.tenant import TenantModel


class SecretHolder(TenantModel):
    """A row with secrets, which are stored encrypted. `manage.py reencrypt_secrets` finds every such model."""

    sealed_secrets = models.TextField(blank=True)

    class Meta:
        abstract = True

    def unseal(self) -> dict[str, str]:
        secrets: dict[str, str] = json.loads(cipher().decrypt(self.sealed_secrets)) if self.sealed_secrets else {}
        return secrets

    def seal(self, secrets: dict[str, str]) -> None:
        self.sealed_secrets = cipher().encrypt(json.dumps(secrets).encode()).decode() if secrets else ""
