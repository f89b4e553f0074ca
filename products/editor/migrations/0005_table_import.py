import uuid

import django.db.models.deletion
from django.db import migrations, models

import tenants.models.tenant


class Migration(migrations.Migration):
    dependencies = [
        ("connections", "0003_health_steps"),
        ("editor", "0004_previews_replace_dry_runs"),
        ("tenants", "0005_team_requires_approval"),
    ]

    operations = [
        migrations.CreateModel(
            name="TableImport",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("request", models.JSONField()),
                ("tables_read", models.PositiveIntegerField(default=0)),
                ("answer", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="tenants.member"
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="connections.connection"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        default=tenants.models.tenant._tenant_in_scope,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
