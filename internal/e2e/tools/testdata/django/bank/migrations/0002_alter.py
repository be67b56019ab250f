from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("bank", "0001_create")]
    operations = [
        migrations.AddField("Account", "note", models.CharField(max_length=255, null=True)),
        migrations.CreateModel("Entry", options={"db_table": "entry"}, fields=[
            ("id", models.BigAutoField(primary_key=True)),
            ("account", models.ForeignKey("bank.Account", models.CASCADE)),
            ("amount", models.IntegerField()),
        ]),
        migrations.CreateModel("Seat", options={"db_table": "seat"}, fields=[
            ("id", models.BigAutoField(primary_key=True)),
        ]),
        migrations.CreateModel("Booking", options={"db_table": "booking"}, fields=[
            ("id", models.BigAutoField(primary_key=True)),
            ("seat", models.ForeignKey("bank.Seat", models.CASCADE)),
        ]),
    ]
