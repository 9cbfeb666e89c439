"""Put tables into databases, and give their URIs."""

import sqlite3
import uuid
from contextlib import closing

from adbc_driver_postgresql import dbapi as postgresql
from adbc_driver_sqlite import dbapi as sqlite


def run_in_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return f"sqlite:///{path}"


def run_in_postgres(uri, *statements):
    with postgresql.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def new_name():
    return f"t{uuid.uuid4().hex}"


def into_sqlite(path, table):
    with sqlite.connect(str(path)) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("loans", table)
        connection.commit()
    return f"sqlite:///{path}#loans"


def into_postgres(uri, table):
    name = new_name()
    with postgresql.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, table)
    return f"{uri}#{name}"
