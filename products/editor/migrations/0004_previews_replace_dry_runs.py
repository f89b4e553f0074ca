from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("editor", "0003_job_kind_trial")]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(choices=[("proposal", "Proposal"), ("trial", "Trial")]),
        ),
        # A dry run's result was kept for an hour.
        migrations.RunSQL("DELETE FROM editor_job WHERE kind = 'dry_run'", migrations.RunSQL.noop),
    ]
