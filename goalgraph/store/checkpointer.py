"""LangGraph's own savers, on goalgraph's database, for sync and async callers alike."""

import asyncio
import sqlite3
import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.checkpoint.sqlite import SqliteSaver

from goalgraph.store.database import MOST_KEPT_OPEN, Database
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

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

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

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        with self._database.transaction():
            delete_runs(self._database, run_ids, "writes", "json_extract(CAST(metadata AS TEXT), '$.run_id')")

    def get_next_version(self, current: str | None, channel: None) -> str:
        """As the saver's own and `langgraph dev`'s, less the random end: a checkpoint holds 30, which must compress."""
        return f"{int((current or '0').partition('.')[0]) + 1:032}"


def delete_runs(database: Database, run_ids: Sequence[str], writes_table: str, run_id_of_row: str) -> None:
    """For a server's `multitask_strategy="rollback"`. The thread goes back to where it stood before those runs.

    A run's first writes, such as its answer to an interrupt, are stored with the checkpoint before it, and go too.
    That checkpoint keeps its interrupt, and all its writes if another branch is built on them.
    """
    columns = "thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id"
    one = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
    child = "thread_id = ? AND checkpoint_ns = ? AND parent_checkpoint_id = ?"
    for run_id in run_ids:
        rows = database.execute(f"SELECT {columns} FROM checkpoints WHERE {run_id_of_row} = ?", str(run_id))
        for thread_id, namespace, checkpoint_id, _ in rows:
            database.execute(f"DELETE FROM checkpoints WHERE {one}", thread_id, namespace, checkpoint_id)
            database.execute(f"DELETE FROM {writes_table} WHERE {one}", thread_id, namespace, checkpoint_id)
        deleted = {checkpoint_id for _, _, checkpoint_id, _ in rows}
        for thread_id, namespace, _, parent_id in rows:
            parent = (thread_id, namespace, parent_id)
            if parent_id not in deleted and not database.execute(f"SELECT 1 FROM checkpoints WHERE {child}", *parent):
                database.execute(f"DELETE FROM {writes_table} WHERE {one} AND channel <> ?", *parent, INTERRUPT)


def own_agent_thread(key: str) -> str:
    """The id under which the user's own worker is stored while it is interrupted."""
    return f"goalgraph-worker-{key}"


@lru_cache(maxsize=MOST_KEPT_OPEN)
def checkpointer_on(database: Database) -> BaseCheckpointSaver[Any]:
    if isinstance(database, SqliteDatabase):
        return SharedSqliteSaver(database)
    from goalgraph.store.postgres_checkpointer import SharedPostgresSaver

    return SharedPostgresSaver(database)
