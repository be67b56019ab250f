import datetime
import decimal
import os

import pymysql

db = pymysql.connect(host=os.environ["MYSQL_HOST"], port=int(os.environ["MYSQL_TCP_PORT"]),
                     user="app", password=os.environ["MYSQL_PWD"], database="a")
c = db.cursor()
for end in (db.rollback, db.commit):
    assert c.execute("UPDATE account SET balance = balance - %s", (30,)) == 1
    assert c.execute("UPDATE b.account SET balance = balance + %s", (30,)) == 1
    end()

note = ("it's \\ 😀", bytes(range(256)), datetime.datetime(2030, 1, 2, 3, 4, 5, 4500), decimal.Decimal("1.50"))
c.executemany("INSERT INTO note (body, data, at, amount) VALUES (%s, %s, %s, %s)", [note, note])
assert c.lastrowid == 1
c.execute("SELECT body, data, at, amount FROM note")
assert c.fetchall() == (note, note)

try:
    c.execute("INSERT INTO account VALUES (1, 0)")
    raise AssertionError("a duplicate went in")
except pymysql.IntegrityError as e:
    assert e.args[0] == 1062

db.ping(reconnect=False)
db.select_db("b")
c.execute("SHOW FULL TABLES")
assert c.fetchall() == (("account", "BASE TABLE"), ("note", "BASE TABLE"))
db.close()
