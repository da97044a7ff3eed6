"""Finding the database that the settings name."""

import threading
from pathlib import Path

from goalgraph.rules.errors import Refused, StorageError
from goalgraph.settings import Settings
from goalgraph.store.database import MOST_KEPT_OPEN, Database, folder_of
from goalgraph.store.sqlite import SqliteDatabase

_opened: dict[str, Database] = {}
_opening = threading.Lock()


def open_database(settings: Settings) -> Database:
    home = Path(settings.home)
    with _opening:
        if not home.is_dir():
            _opened.pop(settings.home, None)
            try:
                home.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise StorageError(f"Cannot create the state folder {home}: {error.strerror}. Set `home`.") from None
        address = settings.database or settings.home
        database = _opened.pop(address, None)
        _opened[address] = database or (
            _postgres(settings.database, home) if settings.database else SqliteDatabase(home)
        )
        if len(_opened) > MOST_KEPT_OPEN:
            del _opened[next(iter(_opened))]
        return _opened[address]


def thread_folder(settings: Settings, key: str) -> Path:
    return folder_of(Path(settings.home), key)


def _postgres(url: str, home: Path) -> Database:
    if not url.startswith(("postgresql://", "postgres://")):
        raise Refused("database must be a URL that starts with postgresql://. For SQLite, set `home` instead.")
    try:
        from goalgraph.store.postgres import PostgresDatabase
    except ImportError:
        raise Refused("Postgres needs goalgraph's `postgres` extra.") from None
    return PostgresDatabase(url, home)
