"""A workload through goalgraph's Python API: `run_goalgraph.py invoke|astream OBJECTIVE`, in the workspace."""

import asyncio
import sys

from goalgraph import build_graph

graph, config = build_graph(), {"configurable": {"thread_id": "w"}}
given = {"objective": sys.argv[2]}


async def follow():
    async for _ in graph.astream(given, config, stream_mode=["updates", "custom"]):
        pass


if sys.argv[1] == "invoke":
    graph.invoke(given, config)
else:
    asyncio.run(follow())
