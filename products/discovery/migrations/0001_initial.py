import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.operations
import django.contrib.postgres.search
import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models

import tenants.models.tenant


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("registry", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        django.contrib.postgres.operations.TrigramExtension(),
        migrations.CreateModel(
            name="ColumnUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.CharField(blank=True)),
                ("target", models.CharField(blank=True)),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="column_uses", to="registry.table"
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
                (
                    "upstream",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="registry.table"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Outline",
            fields=[
                (
                    "product",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="outline",
                        serialize=False,
                        to="registry.product",
                    ),
                ),
                ("columns", models.JSONField()),
                ("intents", models.JSONField()),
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
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "table",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="registry.table",
                    ),
                ),
                ("snapshot_id", models.BigIntegerField(null=True)),
                ("columns", models.JSONField(default=dict)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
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
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "product",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="listing",
                        serialize=False,
                        to="registry.product",
                    ),
                ),
                ("name", models.CharField(db_collation="C")),
                ("name_length", models.PositiveSmallIntegerField()),
                ("domain", models.CharField()),
                ("archetype", models.CharField()),
                ("tags", django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), size=None)),
                ("stores", django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), size=None)),
                ("score", models.FloatField(null=True)),
                ("retired", models.BooleanField(default=False)),
                (
                    "standing",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Case(
                            models.When(retired=True, then=-1.0),
                            default=django.db.models.functions.comparison.Coalesce("score", 94.9999),
                        ),
                        output_field=models.FloatField(),
                    ),
                ),
                ("words", django.contrib.postgres.search.SearchVectorField()),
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
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=["words"], name="listing_words"),
                    models.Index(fields=["tenant", "-standing", "name", "product"], name="listing_best_first"),
                    models.Index(fields=["tenant", "domain"], name="listing_domain"),
                    django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=["tags"], name="listing_tags"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Word",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.CharField(db_collation="C")),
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
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fastupdate=False, fields=["text"], name="word_trigrams", opclasses=["gin_trgm_ops"]
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("tenant", "text"), name="one_row_for_a_word")],
            },
        ),
    ]
