"""Opening the database, bringing its tables up to date, and transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from ...io.errors import InputError

_WAIT_SECONDS = 10
# Any number that another program on the server is unlikely to lock.
_MIGRATION_LOCK = 0x61636F
_SQLITE_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # What was acknowledged survives a power cut too.
    "foreign_keys = ON",
    "secure_delete = ON",  # A deleted photo is overwritten.
)


def _configure_sqlite(connection: Any, _: object) -> None:
    # Python's driver would begin transactions itself, too late to hold reads or changes of tables.
    connection.isolation_level = None
    for setting in _SQLITE_SETTINGS:
        connection.execute(f"PRAGMA {setting}")


def _begin_in_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")


def _parsed(url: str | URL) -> URL:
    try:
        parsed = make_url(url)
        if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return parsed.set(drivername="postgresql+psycopg")
        if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return parsed
    except (ArgumentError, ValueError):
        pass  # Its message may quote the password.
    raise InputError("--database must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE")


class Database:
    """SQLite or PostgreSQL, migrated to today's tables. ``name`` has no password in it."""

    def __init__(self, url: str | URL) -> None:
        url = _parsed(url)
        self.name = url.set(query={}).render_as_string()
        if url.drivername == "sqlite":
            self.engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _WAIT_SECONDS})
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_in_sqlite)
        else:
            # A shop's link to the server may drop without a word, and a cashier must not wait on it for ever.
            timeouts = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 1000 * _WAIT_SECONDS}
            self.engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=timeouts)
        self._writer = self.engine.execution_options(writes=True)
        try:
            self._migrate()
        except DBAPIError as error:
            raise InputError(f"{self.name}: cannot be used ({' '.join(str(error.orig).split())})") from None
        except CommandError:
            raise InputError(f"{self.name}: was written by a newer mmdet_aco; upgrade this one") from None

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            if connection.dialect.name == "postgresql":  # Several shops may start at once.
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def reading(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All that the block writes is on disk when it ends, or else none of it."""
        with self._writer.begin() as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def insert_new(connection: Connection, table: Table) -> Any:
    """An INSERT that passes over rows that are there already."""
    return _insert(connection.dialect.name, table).on_conflict_do_nothing()


def add_to(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Add each row's numbers to those that are stored under its primary key, which start at 0."""
    if rows:
        connection.execute(_adding(connection.dialect.name, table), rows)


def _insert(dialect: str, table: Table) -> Any:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _adding(dialect: str, table: Table) -> Any:
    insert = _insert(dialect, table)
    sums = {column.name: column + insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=sums)
