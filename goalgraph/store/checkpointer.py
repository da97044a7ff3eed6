"""LangGraph's own savers, on goalgraph's database, for sync and async callers alike."""

import asyncio
import sqlite3
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from goalgraph.store.database import Database
from goalgraph.store.sqlite import SqliteDatabase

_COMPRESSED = "+zlib"
_WORTH_COMPRESSING = 400


class ThreadedSaver(BaseCheckpointSaver[Any]):
    """Gives a synchronous saver its async half."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **query: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await asyncio.to_thread(lambda: [*self.list(config, **query)]):
            yield checkpoint

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await asyncio.to_thread(self.put_writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def aget_delta_channel_history(self, **query: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, **query)


class Compressing(JsonPlusSerializer):
    """Postgres compresses long values itself; SQLite does not."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        return (kind + _COMPRESSED, zlib.compress(data, 1)) if len(data) > _WORTH_COMPRESSING else (kind, data)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, blob = data
        is_compressed = kind.endswith(_COMPRESSED)
        return super().loads_typed((kind.removesuffix(_COMPRESSED), zlib.decompress(blob)) if is_compressed else data)


class SharedSqliteSaver(ThreadedSaver, SqliteSaver):
    """Uses the journal's connection, so that neither waits on the other's file lock."""

    def __init__(self, database: SqliteDatabase) -> None:
        super().__init__(database.connection, serde=Compressing())
        self._database = database
        with database.setting_up():
            self.setup()

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        access = self._database.transaction() if transaction else self._database.exclusive()
        with access, closing(self.conn.cursor()) as cursor:
            yield cursor

    def list(self, config: RunnableConfig | None, **query: Any) -> Iterator[CheckpointTuple]:
        """Read whole, so that a half-used iterator does not hold the connection."""
        return iter([*super().list(config, **query)])

    def get_next_version(self, current: str | None, channel: None) -> str:
        """As the saver's own and `langgraph dev`'s, less the random end: a checkpoint holds 30, which must compress."""
        return f"{int((current or '0').partition('.')[0]) + 1:032}"


@cache
def checkpointer_on(database: Database) -> BaseCheckpointSaver[Any]:
    if isinstance(database, SqliteDatabase):
        return SharedSqliteSaver(database)
    from goalgraph.store.postgres_checkpointer import SharedPostgresSaver

    return SharedPostgresSaver(database)
