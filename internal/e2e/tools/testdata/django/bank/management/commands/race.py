from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.core.management import BaseCommand
from django.db import connection
from django.db.transaction import atomic

from bank.models import Booking, Seat

BUYERS = 4
SEATS = 3


def buy(seat_id, all_have_looked):
    with atomic():
        # Under REPEATABLE READ this look would fix a snapshot in which the seat stays free.
        assert Booking.objects.filter(seat_id=seat_id).count() == 0
        all_have_looked.wait(timeout=30)
        seat = Seat.objects.select_for_update().get(pk=seat_id)
        if seat.booking_set.count() == 0:
            seat.booking_set.create()
    connection.close()


class Command(BaseCommand):
    def handle(self, **options):
        for _ in range(SEATS):
            seat = Seat.objects.create()
            all_have_looked = Barrier(BUYERS)
            with ThreadPoolExecutor(BUYERS) as pool:
                buyers = [pool.submit(buy, seat.pk, all_have_looked) for _ in range(BUYERS)]
            failures = [buyer.exception() for buyer in buyers if buyer.exception()]
            if failures:
                raise ExceptionGroup("some buyers failed", failures)
