from django.db import models


class Account(models.Model):
    owner = models.CharField(max_length=40, unique=True)
    balance = models.IntegerField()
    note = models.CharField(max_length=255, null=True)

    class Meta:
        db_table = "account"


class Entry(models.Model):
    account = models.ForeignKey(Account, models.CASCADE)
    amount = models.IntegerField()

    class Meta:
        db_table = "entry"


class Seat(models.Model):
    class Meta:
        db_table = "seat"


class Booking(models.Model):
    seat = models.ForeignKey(Seat, models.CASCADE)

    class Meta:
        db_table = "booking"
