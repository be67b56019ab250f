from unittest import TestCase

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from models import Account, Entry, engine

check = TestCase()

with Session(engine) as session:
    ann, bob = Account(owner="ann", balance=100), Account(owner="bob", balance=100)
    session.add_all([ann, bob])
    session.commit()

    session.refresh(ann, with_for_update=True)
    ann.balance -= 30
    ann.note = "it's paid 🎉"
    savepoint = session.begin_nested()
    session.execute(update(Account).values(balance=0))
    savepoint.rollback()
    bob.balance = Account.balance + 30
    session.add_all([Entry(account=ann, amount=-30), Entry(account=bob, amount=30)])
    session.commit()

    session.execute(update(Account).values(balance=0))
    session.rollback()

    with check.assertRaises(IntegrityError), session.begin():
        session.add(Account(owner="ann", balance=1))

    paid = session.execute(select(Account.note, Account.balance).join(Entry).where(Entry.amount < 0))
    check.assertEqual(paid.all(), [("it's paid 🎉", 70)])
