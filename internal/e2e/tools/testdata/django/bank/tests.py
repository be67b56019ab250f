from django.db import IntegrityError
from django.db.transaction import atomic
from django.test import TestCase, TransactionTestCase

from bank.models import Account, Entry


class RolledBack(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.ann = Account.objects.create(owner="ann", balance=100)

    def test_delete_cascades(self):
        self.ann.entry_set.create(amount=1)
        self.assertEqual(self.ann.delete(), (2, {"bank.Account": 1, "bank.Entry": 1}))

    def test_owner_is_unique(self):
        with self.assertRaises(IntegrityError), atomic():
            Account.objects.create(owner="ann", balance=1)
        self.assertEqual(Account.objects.get().balance, 100)


class Flushed(TransactionTestCase):
    reset_sequences = True

    def test_commit(self):
        with atomic():
            Account.objects.create(owner="bob", balance=100).entry_set.create(amount=1)
        self.assertEqual(Entry.objects.get().account_id, 1)
