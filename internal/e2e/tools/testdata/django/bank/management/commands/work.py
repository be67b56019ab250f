from unittest import TestCase

from django.contrib.auth.models import User
from django.core.management import BaseCommand
from django.db import IntegrityError
from django.db.models import F
from django.db.transaction import atomic
from django.test import Client

from bank.models import Account, Entry

check = TestCase()


def empty_accounts_and_regret():
    with check.assertRaises(InterruptedError), atomic():
        Account.objects.update(balance=0)
        raise InterruptedError


class Command(BaseCommand):
    def handle(self, **options):
        Account.objects.create(owner="ann", balance=100)
        bob, _ = Account.objects.get_or_create(owner="bob", defaults={"balance": 100})

        with atomic():
            ann = Account.objects.select_for_update().get(owner="ann")
            ann.balance -= 30
            ann.note = "it's paid 🎉"
            ann.save()
            empty_accounts_and_regret()
            Account.objects.filter(pk=bob.pk).update(balance=F("balance") + 30)
            Entry.objects.bulk_create([Entry(account=ann, amount=-30), Entry(account=bob, amount=30)])
        empty_accounts_and_regret()
        with check.assertRaises(IntegrityError):
            Account.objects.create(owner="ann", balance=1)

        paid = Account.objects.filter(entry__amount__lt=0).values_list("note", "balance")
        check.assertEqual(list(paid), [("it's paid 🎉", 70)])

        Client().force_login(User.objects.create_superuser("ann"))
