import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.models.tenant


class Migration(migrations.Migration):
    dependencies = [
        ("connections", "0003_health_steps"),
        ("ingest", "0004_upload_preview"),
        ("tenants", "0005_team_requires_approval"),
    ]

    operations = [
        migrations.RenameModel("Slot", "Capture"),
        migrations.AddField(
            model_name="capture",
            name="keeps_rows",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="capture",
            name="lapse",
            field=models.CharField(blank=True),
        ),
        migrations.AddField(
            model_name="capture",
            name="since",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="capture",
            name="table_oid",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="capture",
            name="token",
            field=models.CharField(blank=True),
        ),
        migrations.AlterField(
            model_name="capture",
            name="connection",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="captures", to="connections.connection"
            ),
        ),
        migrations.AlterField(
            model_name="capture",
            name="state",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="captures", to="ingest.inputstate"
            ),
        ),
        migrations.CreateModel(
            name="KeptChanges",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("lsn", models.BigIntegerField(default=0)),
                ("messages", models.BinaryField()),
                ("size", models.BigIntegerField()),
                ("kept_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "capture",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="kept", to="ingest.capture"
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
                "verbose_name_plural": "kept changes",
            },
        ),
        migrations.CreateModel(
            name="SharedSlot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField()),
                ("lsn", models.BigIntegerField(null=True)),
                ("confirmed", models.BigIntegerField(default=0)),
                ("polled_at", models.DateTimeField(null=True)),
                (
                    "connection",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="slot", to="connections.connection"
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
