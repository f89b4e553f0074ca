from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("connections", "0002_all_teams")]

    operations = [
        migrations.AddField(model_name="connection", name="health_steps", field=models.JSONField(default=list)),
    ]
