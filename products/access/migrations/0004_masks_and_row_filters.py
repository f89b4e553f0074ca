import django.contrib.postgres.fields
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0003_rebuild_history"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="grant",
            name="record_access_change",
        ),
        migrations.AddField(
            model_name="accesschange",
            name="row_filter",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="accesschange",
            name="unmask",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(), db_default=[], size=None),
        ),
        migrations.AddField(
            model_name="grant",
            name="row_filter",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="grant",
            name="unmask",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(), db_default=[], default=list, size=None
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="grant",
            trigger=pgtrigger.compiler.Trigger(
                name="record_access_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\n            IF TG_OP <> 'UPDATE' OR (OLD.tenant_id, OLD.id, OLD.product_id, OLD.member_id, OLD.team_id, coalesce((SELECT slug FROM tenants_team WHERE id = OLD.team_id), ''), OLD.state, OLD.expires_at, OLD.unmask, OLD.row_filter) IS DISTINCT FROM (NEW.tenant_id, NEW.id, NEW.product_id, NEW.member_id, NEW.team_id, coalesce((SELECT slug FROM tenants_team WHERE id = NEW.team_id), ''), NEW.state, NEW.expires_at, NEW.unmask, NEW.row_filter) THEN\n                INSERT INTO access_accesschange (at, kind, tenant_id, grant_id, product_id, member_id, team_id, team_slug, state, expires_at, unmask, row_filter)\n                VALUES (coalesce(\n    nullif(current_setting('akili.commit_time', true), ''),\n    set_config('akili.commit_time', clock_timestamp()::text, true)\n)::timestamptz, 'grant', (coalesce(NEW, OLD)).tenant_id, (coalesce(NEW, OLD)).id, (coalesce(NEW, OLD)).product_id, (coalesce(NEW, OLD)).member_id, (coalesce(NEW, OLD)).team_id, coalesce((SELECT slug FROM tenants_team WHERE id = (coalesce(NEW, OLD)).team_id), ''), (coalesce(NEW, OLD)).state, (coalesce(NEW, OLD)).expires_at, (coalesce(NEW, OLD)).unmask, (coalesce(NEW, OLD)).row_filter);\n            END IF;\n            RETURN NULL;\n        ",
                    hash="5c66d0ff058d350850845194a397e75e6cf1bf84",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_record_access_change_088f8",
                    table="access_grant",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
