from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel("Account", options={"db_table": "account"}, fields=[
            ("id", models.BigAutoField(primary_key=True)),
            ("owner", models.CharField(max_length=40, unique=True)),
            ("balance", models.IntegerField()),
        ]),
    ]
