from os import environ

from sqlalchemy import URL, ForeignKey, String, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

engine = create_engine(URL.create(
    "mysql+" + environ["DRIVER"],
    host=environ["MYSQL_HOST"],
    port=int(environ["MYSQL_TCP_PORT"]),
    username=environ["MYSQL_USER"],
    password=environ["MYSQL_PWD"],
    database=environ["MYSQL_DATABASE"],
))


class Base(DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "account"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str] = mapped_column(String(40), unique=True)
    balance: Mapped[int]
    note: Mapped[str | None] = mapped_column(String(255))


class Entry(Base):
    __tablename__ = "entry"
    id: Mapped[int] = mapped_column(primary_key=True)
    account_id: Mapped[int] = mapped_column(ForeignKey("account.id"))
    amount: Mapped[int]
    account: Mapped[Account] = relationship()
