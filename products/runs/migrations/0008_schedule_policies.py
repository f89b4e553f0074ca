from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_stored_statuses"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="policies",
            field=models.JSONField(db_default={}, default=dict),
        ),
    ]
